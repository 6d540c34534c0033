import { startLocalGateway } from '@toolplane/local-gateway'
import { createLogger } from '@toolplane/service-kit'

await startLocalGateway({ configFile: process.argv[2], log: createLogger('warn') })
