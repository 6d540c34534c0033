import { setImmediate } from 'node:timers/promises'
import { createClient, type DecisionSearch } from '@toolplane/client'
import type { DecisionRecord } from '@toolplane/model'
import { appendDecisions } from '@toolplane/store'
import { rollUpDecisions } from '@toolplane/store/queries/decisions-roll-up'
import { chunk, range } from 'es-toolkit'
import { idAt } from '../test/support/decision-traffic.ts'
import type { Run, Section } from './section.ts'
import { bulkLoad } from './support/bulk-load.ts'
import type { Installation } from './support/installation.ts'
import { median, p99Note, sample, timed } from './support/timing.ts'
import { type Call, manifest } from './support/workload.ts'

const spanMs = 30 * 86_400_000
const callsPerRound = 10_000
const timedRounds = 5
const samples = 100

export const toRecord = ({ user, allowed, ...call }: Call, time: number): DecisionRecord => ({
  ...call,
  id: idAt(time),
  time,
  caller: `user:${user}`,
  method: 'tools/call',
  allowed,
  reason: allowed ? 'allowed' : 'no_tool_grant',
  groups: [],
  revision: 1,
  durationMs: 1,
})

/**
 * The log runs forward from `start`, since grants cannot be made older and must predate an unused window.
 * The last rounds are stored as in production, with every index in place, and timed.
 */
async function fillLog({ database: { db } }: Installation, { scale, workload, report }: Run, start: number) {
  const rounds = range(Math.ceil((5_000_000 * scale) / callsPerRound))
  const total = rounds.length * callsPerRound
  const recordsOf = (round: number) =>
    workload
      .calls(callsPerRound, round)
      .map((call, index) =>
        toRecord(call, start + Math.floor(((round * callsPerRound + index) * spanMs) / total)),
      )
  const store = (decisions: DecisionRecord[]) => appendDecisions(db, { bridge: 'bench', decisions })

  const last = rounds.splice(-timedRounds).flatMap(recordsOf)
  await bulkLoad(db, '^decision_(counts|uses|agent_uses)_by_', async () => {
    // Postgres stores each round while the next is drawn.
    let storing: Promise<unknown> | undefined
    for (const round of rounds) {
      const records = recordsOf(round)
      await storing
      storing = store(records)
      await setImmediate()
    }
    await storing
    await rollUpDecisions(db)
  })
  const storingMs = await timed(async () => {
    for (const decisions of chunk(last, 500)) await store(decisions)
    await rollUpDecisions(db)
  })
  report({
    work: `Store and roll up the last of ${total} decisions, 500 a batch`,
    unit: '/s',
    value: (last.length * 1000) / storingMs,
  })
}

async function measure(running: Installation, run: Run): Promise<void> {
  const { client, upstream, apiUrl, token } = running
  const { routes, grants } = run.workload.manifests(upstream.url)
  const role = manifest('RoleGrant', 'team-1', 'tenant', { role: 'viewer', subjects: ['user:tenant'] })
  // No question here needs tuples, and writing them would take a minute.
  for (const name of ['authz-bridge', 'tuple-syncer'] as const) await running.services[name].stop()
  await client.apply([...routes, ...grants, role])
  const start = Date.now() + 1
  await fillLog(running, run, start)

  const tenant = createClient({ url: apiUrl, token: await token('tenant', { api: true }) })
  const calls = run.workload.calls(samples)
  const call = (index: number) => calls[index % samples] as Call
  const at = (share: number) => new Date(start + share * spanMs).toISOString()
  const filters: Record<string, (index: number) => DecisionSearch> = {
    newest: () => ({}),
    'by time': (index) => ({ until: at(index / samples) }),
    'by caller': (index) => ({ caller: `user:${call(index).user}` }),
    'by agent': (index) => ({ agent: call(index).agent }),
    'by route': (index) => ({ route: run.workload.keyOf(1 + (index % 3) * run.workload.teams) }),
    'by tool': (index) => ({ tool: call(index).tool }),
    refused: () => ({ verdict: 'refused' }),
    'by a tool never called': () => ({ tool: 'absent' }),
    'by caller, tool and verdict': (index) => ({
      caller: `user:${call(index).user}`,
      tool: call(index + 1).tool,
      verdict: 'refused',
    }),
    'by a common tool that is never allowed': () => ({ tool: 'put_0', verdict: 'allowed' }),
  }
  async function time(work: string, query: (index: number) => unknown) {
    const times = await sample(samples, query)
    run.report({ work, unit: 'ms', value: median(times), note: p99Note(times) })
  }
  for (const [who, reader] of Object.entries({ admin: client, tenant })) {
    for (const [name, filter] of Object.entries(filters))
      await time(`100 decisions, ${name} (${who})`, (index) => reader.decisions(filter(index)))
    await time(`Counts of 30 days by the hour (${who})`, () =>
      reader.decisionCounts({ since: at(0), until: at(1) }),
    )
    await time(`Unused access, 100 grants (${who})`, () => reader.unusedPage({ since: at(0) }))
  }
}

/** The decision log through the API, with 1,000 decisions for each route. */
export const decisionQueries: Section = {
  name: 'decision-queries',
  async run(run) {
    const running = await run.emptyInstallation()
    await measure(running, run).finally(running.stop)
  },
}
