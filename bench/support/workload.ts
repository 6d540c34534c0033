import { type Kind, kinds } from '@toolplane/model'
import { range } from 'es-toolkit'
import fc from 'fast-check'

export const manifest = (kind: Kind, namespace: string | undefined, name: string, spec: object) => ({
  apiVersion: kinds[kind].apiVersion,
  kind,
  metadata: { name, namespace },
  spec,
})

const verbs = ['get', 'list', 'put', 'delete']

/** `get_0`, `list_0`, `put_0`, `delete_0`, `get_1` and so on. */
export const toolNames = (count: number): string[] =>
  range(count).map((index) => `${verbs[index % verbs.length]}_${Math.floor(index / verbs.length)}`)

export interface Call {
  user: string
  agent: string
  /** `namespace/name` */
  route: string
  tool: string
  /** Follows from how the workload is built, not from Toolplane's own rules. */
  allowed: boolean
}

/** Seeded numbers from 0 up to 1. */
function randomNumbers(count: number, seed: number): () => number {
  const numbers = fc.sample(fc.noBias(fc.nat(2 ** 30 - 1)), { seed, numRuns: count })
  return () => (numbers.pop() ?? 0) / 2 ** 30
}

/** A rank below `size`. Rank k comes about 1/k as often as the first, as Zipf's law has it. */
const skewed = (uniform: number, size: number): number =>
  Math.min(Math.floor((size + 1) ** uniform) - 1, size - 1)

/** For each route: 20 tools, four grants and one user. For every 25: a team, an agent and a namespace. */
export function createWorkload(routes: number) {
  const teams = Math.max(Math.round(routes / 25), 3)
  const namespaceOf = (route: number) => `team-${route % teams}`
  const keyOf = (route: number) => `${namespaceOf(route)}/route-${route}`
  const membersOf = (team: number) => range(team, routes, teams)

  function routeManifests(route: number, upstreamUrl: string) {
    const [namespace, name] = [namespaceOf(route), `route-${route}`]
    const grant = (suffix: string, subject: string, tools?: string[]) =>
      manifest('ToolGrant', namespace, `${name}-${suffix}`, { route: name, subjects: [subject], tools })
    return {
      route: manifest('ToolRoute', namespace, name, {
        upstream: { external: { url: `${upstreamUrl}/tools/20/server-${route % 500}` } },
        toolFilter: route % 4 === 0 ? { deny: ['delete_*'] } : undefined,
      }),
      grants: [
        grant('owners', `team:team-${route % teams}`),
        grant('readers', `team:team-${(route + teams - 1) % teams}`, ['get_*', 'list_*']),
        grant('guest', `user:guest-${route}`, ['get_0', 'put_0']),
        grant('agent', `agent:agent-${route % teams}`, ['get_*', 'list_*']),
      ],
    }
  }

  return {
    routes,
    teams,
    keyOf,

    manifests(upstreamUrl: string) {
      const perRoute = range(routes).map((route) => routeManifests(route, upstreamUrl))
      const people = range(teams).flatMap((team) => [
        manifest('Team', undefined, `team-${team}`, {
          members: membersOf(team).map((user) => `user:user-${user}`),
        }),
        manifest('AgentGrant', undefined, `agent-${team}`, {
          agent: `agent-${team}`,
          subjects: [`team:team-${team}`, `team:team-${(team + teams - 1) % teams}`],
        }),
      ])
      return {
        routes: perRoute.map(({ route }) => route),
        grants: [...people, ...perRoute.flatMap(({ grants }) => grants)],
      }
    },

    /** Users, and each one's routes, follow Zipf's law. A tenth are refused: half for the user, half for the agent. */
    calls(count: number, seed = 1): Call[] {
      const random = randomNumbers(count * 5, seed)
      return range(count).map(() => {
        const user = skewed(random(), routes)
        const outcome = random()
        // A team owns its own routes, reads those of the next team, and has nothing on those of the one after.
        const distance = outcome < 0.05 ? 2 : Math.floor(random() * 2)
        const team = (user + distance) % teams
        const candidates = membersOf(team)
        const route = candidates[skewed(random(), candidates.length)] ?? 0
        const verb = outcome >= 0.05 && outcome < 0.1 ? 'put' : user % 2 ? 'get' : 'list'
        const tool = `${verb}_${Math.floor(random() * 5)}`
        return {
          user: `user-${user}`,
          agent: `agent-${team}`,
          route: keyOf(route),
          tool,
          allowed: outcome >= 0.1,
        }
      })
    },
  }
}

export type Workload = ReturnType<typeof createWorkload>
