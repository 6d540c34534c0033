import { join } from 'node:path'
import type { Teardown } from '@toolplane/dev-env/boot/teardown'
import { answersOk, startChild, untilAnswering } from '@toolplane/dev-env/child'
import { loopbackUrl } from '@toolplane/dev-env/ports'
import { range } from 'es-toolkit'
import type { Run } from '../section.ts'
import { until } from './timing.ts'
import { manifest } from './workload.ts'

export const loadFile = (name: string): string => join(import.meta.dirname, '../../shared/load', name)

// The servers take the next twenty ports, which lie below those that the system hands out.
const controlPort = 19_100

export const toolCount = 500

/** The shared load's 20 servers, as routes that every user is granted, tool by tool. */
export async function startManyServers({ emptyInstallation }: Run, teardown: Teardown) {
  const control = loopbackUrl(controlPort)
  const servers = teardown.keep(
    startChild(process.execPath, [loadFile('many-servers.mjs'), String(controlPort)]),
  )
  await untilAnswering('the servers', servers, () => answersOk(`${control}/jwks`))
  const urls = range(1, 21).map((offset) => `${loopbackUrl(controlPort + offset)}/mcp`)
  // The shared driver signs no agent context.
  const installation = teardown.keep(await emptyInstallation({ CAIPE_AGENT_CONTEXT_HMAC_SECRET: '' }))
  const tools = ['get_*', 'list_*', 'search_*', 'create_*', 'update_*']
  await installation.enforce(
    urls.flatMap((url, index) => [
      manifest('ToolRoute', 'default', `server-${index}`, { upstream: { external: { url } } }),
      manifest('ToolGrant', 'default', `all-${index}`, {
        route: `server-${index}`,
        subjects: ['user:*'],
        tools,
      }),
    ]),
  )
  await until('every route is catalogued', async () =>
    (await installation.client.list('ToolRoute')).items.every(({ status }) => status.tools),
  )
  return { installation, control, urls, toolset: `${installation.environment.TOOLPLANE_GATEWAY_URL}/mcp` }
}
