import { createLogger } from '@toolplane/service-kit'

/** Silent, unless the tests are run with TEST_LOG=debug or another level. */
export const testLog = createLogger(process.env.TEST_LOG ?? 'silent')
