import { setTimeout as sleep } from 'node:timers/promises'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { range } from 'es-toolkit'
import pMap from 'p-map'
import type { Section } from './section.ts'
import { asking, type Question } from './support/check-requests.ts'
import { connectGrpc } from './support/grpc-driver.ts'
import { latenciesFromHelper, startHelperProcess } from './support/helper-process.ts'
import { withHitRate } from './support/hit-rate.ts'
import { logStored } from './support/log-stored.ts'
import { questioner } from './support/questioner.ts'
import { inTurns, median, percentile, throughput, until } from './support/timing.ts'
import { againstOpenFga, uncachedInFlight } from './support/uncached.ts'
import { manifest } from './support/workload.ts'

const inFlight = 32
// Long enough for a tail to hold its true share of garbage collections.
const tailSeconds = 30

async function startIdleServer(questions: Question[]) {
  const address = `${loopback}:${await freePort()}`
  const server = startHelperProcess('idle-bridge', address)
  const allAllowed = questions.map((question) => ({ ...question, allowed: true }))
  await until('the idle server answers', async () => {
    const trial = connectGrpc(address)
    await asking(trial, allAllowed)(0).finally(trial.close)
    return true
  })
  const driver = connectGrpc(address)
  async function stop(): Promise<void> {
    driver.close()
    await server.stop()
  }
  return { address, questions: allAllowed, ask: asking(driver, allAllowed), stop }
}

export const decisions: Section = {
  name: 'decisions',
  async run({ installation, workload, options, report }) {
    const running = await installation()
    const { dir, environment, client } = running
    const seconds = Number(options.seconds)
    const toQuestion = await questioner(running)
    const questions = workload.calls(20_000).map((call) => toQuestion(call))
    const bridge = connectGrpc(environment.EXT_AUTHZ_GRPC_BIND)
    const ask = asking(bridge, questions)

    const cold = await withHitRate(running, async () => {
      const start = performance.now()
      await pMap(range(questions.length), ask, { concurrency: uncachedInFlight })
      return (questions.length * 1000) / (performance.now() - start)
    })
    report({ work: 'Decisions, first 20,000 from an empty cache', unit: '/s', ...cold })
    const idle = await startIdleServer(questions)
    const rateOf = (work: typeof ask) => () =>
      throughput(seconds, inFlight, work).finally(() => logStored(running))
    for (const work of [ask, idle.ask]) await rateOf(work)()
    const { value: quiet, note } = await withHitRate(running, () => inTurns(rateOf(ask), rateOf(idle.ask)))
    const name = 'gRPC server that does nothing'
    report({
      work: 'Decisions, repeat callers',
      unit: '/s',
      value: quiet.ours,
      note,
      against: { name, value: quiet.floor },
    })

    const atHalfLoad = (address: string, asked: Question[]) =>
      latenciesFromHelper(dir, { address, questions: asked, seconds: tailSeconds, perSecond: quiet.ours / 2 })
    const idleLatencies = await atHalfLoad(idle.address, idle.questions)
    await idle.stop()
    const latencies = await atHalfLoad(environment.EXT_AUTHZ_GRPC_BIND, questions)
    report({
      work: 'The same at half load, p99',
      unit: 'ms',
      value: percentile(latencies, 0.99),
      against: { name, value: percentile(idleLatencies, 0.99) },
      note: `median ${median(latencies).toPrecision(2)} ms, p95 ${percentile(latencies, 0.95).toPrecision(2)} ms`,
    })

    const churned = await withHitRate(running, async () => {
      const change = async (index: number) => {
        const [namespace, route] = workload.keyOf((index * 7919) % workload.routes).split('/')
        await sleep(index * 100)
        await client.apply([
          manifest('ToolGrant', namespace, 'churn', { route, subjects: [`user:visitor-${index}`] }),
        ])
      }
      return (await Promise.all([throughput(seconds, inFlight, ask), ...range(seconds * 10).map(change)]))[0]
    })
    report({
      work: 'The same during 10 grant changes a second',
      unit: '/s',
      ...churned,
      against: { name: 'quiet', value: quiet.ours },
    })
    bridge.close()
    await logStored(running)

    const uncached = (OPENFGA_URL: string) => ({
      ...environment,
      OPENFGA_URL,
      TOOLPLANE_DECISION_CACHE: 'off',
    })
    const figure = await againstOpenFga(environment.OPENFGA_URL, uncached, questions, seconds)
    report({ work: 'Decisions, nothing cached', unit: '/s', ...figure })
  },
}
