import { once } from 'node:events'
import type { HealthCheck } from '@toolplane/api'
import { failed, passed, serverRemedies, unchecked } from '@toolplane/api/health-checks'
import { rollCallChannel, syncReportChannel } from '@toolplane/events'
import { type BridgeHealth, bridgeHealthChannel } from '@toolplane/events/bridge-health'
import { proberHealthChannel } from '@toolplane/events/probes'
import pTimeout from 'p-timeout'
import type { Context } from '../context.ts'
import { checkDecisionLog, checkStreams } from './storage.ts'

const patienceMs = 4000

const succeeds = (work: () => Promise<unknown>): Promise<boolean> =>
  pTimeout(Promise.resolve().then(work), { milliseconds: patienceMs }).then(
    () => true,
    () => false,
  )

/** The last report says nothing of whether its sender still runs, so this asks for a new one. */
async function syncerAnswers({ bus }: Context): Promise<boolean> {
  let unsubscribe = () => {}
  const heard = new Promise<unknown>((resolve) => {
    unsubscribe = bus.subscribe(syncReportChannel, resolve)
  })
  bus.publish(rollCallChannel, null)
  return succeeds(() => heard).finally(unsubscribe)
}

async function checkSyncer(context: Context): Promise<HealthCheck> {
  const { rollout } = context
  const { revision } = context.follower.world
  if (!(await syncerAnswers(context)))
    return failed(
      'syncer',
      'no tuple syncer reports',
      'Start `toolplane serve tuple-syncer`; if it runs, its /readyz says what it lacks.',
    )
  const signal = AbortSignal.timeout(patienceMs)
  while (!rollout.tuplesWritten(revision) && !signal.aborted)
    await once(rollout.events, 'change', { signal }).catch(() => {})
  if (rollout.tuplesWritten(revision))
    return passed('syncer', `has written the tuples of revision ${revision}`)
  const detail = `is at revision ${rollout.sync?.through} of ${revision}`
  return failed(
    'syncer',
    detail,
    'Wait if a large change is under way; otherwise its log and /readyz have the cause.',
  )
}

function checkOpenFga(asked: BridgeHealth | undefined): HealthCheck {
  if (!asked) return unchecked('OpenFGA', 'no bridge can be asked about it')
  if (asked.openFga === 'ok') return passed('OpenFGA', `answers bridge ${asked.bridge}`)
  if (asked.openFga === 'failing')
    return failed('OpenFGA', `does not answer bridge ${asked.bridge}`, serverRemedies.openfga)
  const remedy =
    'Run the tuple syncer, which creates it, with the same OPENFGA_URL and OPENFGA_STORE_NAME as the bridges.'
  return failed('OpenFGA', `lacks the store that bridge ${asked.bridge} looks for`, remedy)
}

function checkBridges(asked: BridgeHealth[], syncer: HealthCheck): HealthCheck {
  if (asked.length === 0)
    return failed(
      'bridges',
      'none answers over NATS',
      'Start `toolplane serve authz-bridge`, with the same NATS_URL as the other services.',
    )
  const unleased = asked.filter(({ leased }) => !leased).map(({ bridge }) => bridge)
  if (unleased.length === 0) return passed('bridges', `${asked.length} running, each with a lease`)
  const detail = `no lease on ${unleased.join(', ')}`
  if (syncer.state !== 'ok') return unchecked('bridges', `${detail}, which only a syncer gives`)
  return failed(
    'bridges',
    detail,
    "Give it a few seconds after a start; otherwise that bridge's log has the cause.",
  )
}

/** Gathers every bridge's answer. One that finds OpenFGA silent takes two seconds to say so. */
async function askBridges({ bus, rollout }: Context): Promise<BridgeHealth[]> {
  const expected = new Set(rollout.sync?.bridges.map(({ name }) => name))
  const answers: BridgeHealth[] = []
  await succeeds(async () => {
    const options = { strategy: 'timer', maxWait: patienceMs } as const
    for await (const reply of await bus.connection.requestMany(
      bridgeHealthChannel.subject,
      'null',
      options,
    )) {
      const answer = bridgeHealthChannel.reply?.parse(reply.json())
      if (answer) answers.push(answer)
      if (expected.delete(answer?.bridge ?? '') && expected.size === 0) break
    }
  })
  return answers
}

const checkProber = async ({ bus }: Context): Promise<HealthCheck> =>
  (await succeeds(() => bus.request(proberHealthChannel, null, patienceMs)))
    ? passed('prober', 'answers')
    : failed(
        'prober',
        'no catalog prober answers over NATS',
        'Start `toolplane serve catalog-prober`; if it runs, its /readyz and its log say what NATS refuses.',
      )

/** Everything but the gateways, each after what it depends on. */
export async function checkDependencies(
  context: Context,
): Promise<{ checks: HealthCheck[]; postgresUp: boolean; natsUp: boolean }> {
  const { follower, bus } = context
  const [postgresUp, natsUp] = await Promise.all([
    succeeds(() => follower.catchUp()),
    succeeds(async () => (await bus.manager()).getAccountInfo()),
  ])
  const checks = [
    postgresUp
      ? passed('Postgres', `holds revision ${follower.world.revision}`)
      : failed('Postgres', 'does not answer the route service', serverRemedies.postgres),
    natsUp
      ? await checkStreams(context)
      : failed('NATS', 'does not answer the route service, or lacks JetStream', serverRemedies.nats),
  ]
  if (!natsUp) {
    const unheard = ['OpenFGA', 'syncer', 'bridges', 'decision log', 'prober'].map((name) =>
      unchecked(name, 'is heard of only over NATS'),
    )
    return { checks: [...checks, ...unheard], postgresUp, natsUp }
  }
  const [bridges, syncer, prober] = await Promise.all([
    askBridges(context),
    checkSyncer(context),
    checkProber(context),
  ])
  const worst = bridges.find(({ openFga }) => openFga !== 'ok') ?? bridges[0]
  const names = bridges.map(({ bridge }) => bridge)
  const decisionLog = postgresUp
    ? await checkDecisionLog(context, names, AbortSignal.timeout(patienceMs))
    : unchecked('decision log', 'is kept in Postgres')
  return {
    checks: [...checks, checkOpenFga(worst), syncer, checkBridges(bridges, syncer), decisionLog, prober],
    postgresUp,
    natsUp,
  }
}
