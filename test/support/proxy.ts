import { execFileSync } from 'node:child_process'
import { basename } from 'node:path'
import { startChild } from '@toolplane/dev-env/child'
import { startLocalGateway } from '@toolplane/local-gateway'
import { once } from 'es-toolkit'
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

/** Whether that is a 1.4 release. A build from source names no version, so its file's name must. */
export const isAgentgateway14 = once(
  () =>
    !!agentgatewayBin && /\bv?1\.4\.\d/.test(`${basename(agentgatewayBin)} ${versionOf(agentgatewayBin)}`),
)

const versionOf = (program: string) => JSON.parse(execFileSync(program, ['--version']).toString()).version
