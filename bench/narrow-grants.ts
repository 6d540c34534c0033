import { freePort, loopback } from '@toolplane/dev-env/ports'
import { range } from 'es-toolkit'
import type { Section } from './section.ts'
import { asking, toolCall } from './support/check-requests.ts'
import { connectGrpc } from './support/grpc-driver.ts'
import { logStored } from './support/log-stored.ts'
import { questioner } from './support/questioner.ts'
import { startService, untilLeased } from './support/service-process.ts'
import { inTurns, throughput, until } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const inFlight = 32
const callers = 1000

const grant = (route: string, narrowed?: object) =>
  manifest('ToolGrant', 'team', route, {
    route,
    subjects: ['user:*', 'agent:bot'],
    tools: ['get_*'],
    ...narrowed,
  })

/** Two routes that differ in nothing else, or with `false` not even in this. No call reaches the limit. */
const narrowed = (on: boolean) => [
  grant('narrow', on ? { arguments: { id: { under: ['/srv/records'] } } } : {}),
  manifest('RoutePolicy', 'team', 'narrow', on ? { rateLimits: [{ calls: 100_000, per: '1m' }] } : {}),
]

export const narrowGrants: Section = {
  name: 'narrow-grants',
  async run({ emptyInstallation, options, report }) {
    const running = await emptyInstallation()
    const { client, enforce, environment, upstream } = running
    const bridge = connectGrpc(environment.EXT_AUTHZ_GRPC_BIND)
    try {
      const names = ['plain', 'narrow']
      await enforce([
        ...names.map((name) =>
          manifest('ToolRoute', 'team', name, {
            upstream: { external: { url: `${upstream.url}/tools/20` } },
          }),
        ),
        manifest('AgentGrant', undefined, 'bot', { agent: 'bot', subjects: ['user:*'] }),
        grant('plain'),
        ...narrowed(true),
      ])
      for (const name of names) await client.refreshTools(name, { namespace: 'team', wait: 'enforced' })
      const toQuestion = await questioner(running)
      const rateOf = (name: string) => {
        const questions = range(callers).map((number) => {
          const call = {
            user: `user-${number}`,
            agent: 'bot',
            route: `team/${name}`,
            tool: `get_${number % 5}`,
            allowed: true,
          }
          const params = {
            name: call.tool,
            arguments: { id: `/srv/records/2041/${number}.json`, verbose: true },
          }
          return toQuestion(call, { ...toolCall(call.tool), params })
        })
        const ask = asking(bridge, questions)
        return async () => {
          for (const index of range(callers)) await ask(index)
          return throughput(Number(options.seconds), inFlight, ask).finally(() => logStored(running))
        }
      }
      async function compare(work: string, name: string, ...turns: Parameters<typeof inTurns>) {
        const { ours, floor } = await inTurns(...turns)
        report({ work, unit: '/s', value: ours, against: { name, value: floor } })
      }
      const without = 'a route with neither'
      await rateOf('narrow')()
      await compare(
        'Cached decisions with a rule and a rate limit',
        without,
        rateOf('narrow'),
        rateOf('plain'),
      )

      const plainWhile = (on: boolean) => () => enforce(narrowed(on)).then(rateOf('plain'))
      await compare(
        'The route with neither, beside that one',
        'with none in the installation',
        plainWhile(true),
        plainWhile(false),
      )

      await enforce(narrowed(true))
      const peer = await startService('authz-bridge', {
        ...environment,
        EXT_AUTHZ_GRPC_BIND: `${loopback}:${await freePort()}`,
      })
      try {
        await untilLeased(peer)
        await until('the bridges hear each other', () => peer.metric('toolplane_bridge_rate_peers'))
        await compare(
          'With a rule and a limit, sharing counts with a second bridge',
          without,
          rateOf('narrow'),
          rateOf('plain'),
        )
      } finally {
        await peer.stop()
      }
    } finally {
      bridge.close()
      await running.stop()
    }
  },
}
