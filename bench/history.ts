import type { Run, Section } from './section.ts'
import type { Installation } from './support/installation.ts'
import { loadHistory } from './support/load-history.ts'
import { settle } from './support/load-workload.ts'
import { median, p99Note, sample } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const rowsAtFullScale = 1_000_000

async function measure(
  { client }: Installation,
  { workload, report }: Run,
  revisions: number[],
): Promise<void> {
  // Each question is about another route and another revision.
  function spot(index: number) {
    const number = (index * 37) % workload.routes
    const route = workload.keyOf(number)
    const [namespace = '', name = ''] = route.split('/')
    const asOf = revisions[(index * 101) % revisions.length] ?? 0
    return { route, namespace, name, asOf, subject: `user:user-${number}`, tool: 'get_0' }
  }
  const dryRun = { dryRun: true }
  const from = new Date(0).toISOString()
  const questions: Record<string, (at: ReturnType<typeof spot>) => Promise<unknown>> = {
    'Plan of one grant': ({ namespace, name }) =>
      client.apply(
        manifest('ToolGrant', namespace, 'new', { route: name, subjects: ['team:team-2'] }),
        dryRun,
      ),
    "Plan of one team's members": () =>
      client.apply(manifest('Team', undefined, 'team-0', { members: ['user:new'] }), dryRun),
    "Plan of one route's rollback": ({ route, asOf }) => client.rollback({ route, toRevision: asOf }, dryRun),
    'History, a page': () => client.history({}),
    'History of a route': ({ route }) => client.history({ route }),
    'History of a namespace': ({ namespace }) => client.history({ namespace }),
    'History of an actor': () => client.history({ actor: 'system:settings' }),
    'Get, as of a revision': ({ namespace, name, asOf }) =>
      client.get('ToolRoute', name, { namespace, asOf }),
    'List, as of a revision': ({ asOf }) => client.list('ToolGrant', { asOf }),
    Explain: ({ route, subject, tool }) => client.explain({ route, subject, tool }),
    'Explain, as of a revision': ({ route, subject, tool, asOf }) =>
      client.explain({ route, subject, tool, asOf }),
    'Who-can': ({ route }) => client.whoCan({ route }),
    'Who-can, as of a revision': ({ route, asOf }) => client.whoCan({ route, asOf }),
    'What-can': ({ subject }) => client.whatCan({ subject }),
    'What-can, as of a revision': ({ subject, asOf }) => client.whatCan({ subject, asOf }),
    'Report on all of history, a page': ({ namespace }) => client.accessReport({ namespace, from }),
  }
  for (const [work, ask] of Object.entries(questions)) {
    const times = await sample(100, (index) => ask(spot(index)))
    const floor = await sample(20, () => client.get('ToolGateway', 'default', { namespace: 'tool-gateway' }))
    const against = { name: 'a get of one object', value: median(floor) }
    report({ work, unit: 'ms', value: median(times), against, note: p99Note(times) })
  }
}

/** Questions about history and access. The history is grants relabelled, which changes no access. */
export const history: Section = {
  name: 'history',
  async run(run) {
    const running = await run.installation()
    const { grants } = run.workload.manifests(running.upstream.url)
    const revisions = await loadHistory(running, grants, rowsAtFullScale * run.scale)
    await settle(running)
    await measure(running, run, revisions)
  },
}
