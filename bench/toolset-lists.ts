import { agentContextHeaders, splitKey } from '@toolplane/model'
import { range } from 'es-toolkit'
import type { Section } from './section.ts'
import { openSession } from './support/mcp-session.ts'
import { median, p99Note, sample, timed } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const mostRoutes = 10

/** One caller's list, however many routes the Toolset holds. */
export const toolsetLists: Section = {
  name: 'toolset-lists',
  async run({ installation, workload, report }) {
    const { environment, token, client, enforce } = await installation()
    // Those of odd numbers have no filter.
    const numbers = range(1, workload.routes, 2).slice(0, mostRoutes)
    const routes = numbers.map((number) => splitKey(workload.keyOf(number)))
    const toolCount = 20 * routes.length
    const grants = (reason: string) =>
      routes.map(({ namespace, name }) =>
        manifest('ToolGrant', namespace, `${name}-lister`, {
          route: name,
          subjects: ['user:lister'],
          reason,
        }),
      )
    await enforce(grants('first'))
    const iat = Math.floor(Date.now() / 1000)
    const context = { agent_id: 'local', kind: 'local', sub: 'lister', iat, exp: iat + 300 } as const
    const credentials = {
      authorization: `Bearer ${await token('lister')}`,
      ...agentContextHeaders(environment.CAIPE_AGENT_CONTEXT_HMAC_SECRET, context),
    }
    const connect = () => openSession(`${environment.TOOLPLANE_GATEWAY_URL}/mcp`, credentials)
    const session = await connect()
    const list = () => session.list(toolCount)
    await sample(200, list)

    const afterChange: number[] = []
    for (const round of range(30)) {
      await enforce(grants(`round ${round}`))
      afterChange.push(await timed(list))
    }
    for (const [work, times] of [
      ['Connect and list', await sample(300, async () => (await connect()).list(toolCount))],
      ['List again', await sample(300, list)],
      ['After a change to each of the grants, list', afterChange],
    ] as const) {
      report({
        work: `${work}: ${toolCount} tools of a Toolset`,
        unit: 'ms',
        value: median(times),
        note: p99Note(times),
      })
    }
    for (const { namespace, name } of routes)
      await client.delete('ToolGrant', `${name}-lister`, { namespace, wait: 'enforced' })
  },
}
