import { startChild } from '@toolplane/dev-env/child'
import { startLocalGateway } from '@toolplane/local-gateway'
import { testLog } from './log.ts'
import { agentgatewayBin } from './shared.ts'

/** The real agentgateway when AGENTGATEWAY_BIN is set, else the local gateway. It may not be listening yet. */
export async function startProxy(configFile: string): Promise<{ stop(): Promise<void> }> {
  if (!agentgatewayBin) return startLocalGateway({ configFile, log: testLog })
  return startChild(agentgatewayBin, ['-f', configFile], {
    stopSignal: 'SIGKILL',
    onLine: (line) => testLog.debug(line),
  })
}
