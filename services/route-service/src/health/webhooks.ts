import type { HealthCheck } from '@toolplane/api'
import { failed, passed } from '@toolplane/api/health-checks'
import { startWorker, type Worker } from '@toolplane/service-kit'
import { readWebhookStates, type WebhookState } from '@toolplane/store/queries/webhook-cursors'
import { Counter, Gauge } from 'prom-client'
import type { Context } from '../context.ts'

const lateSeconds = 60

const remedies: Record<string, string> = {
  'answers 404':
    "Check the path of its url in TOOLPLANE_WEBHOOKS. An OpenTelemetry collector's ends in /v1/logs.",
  'answers 415': 'Check its format in TOOLPLANE_WEBHOOKS. An OpenTelemetry collector takes otlp.',
}
const usualRemedy = 'See that the endpoint runs, and that its entry in TOOLPLANE_WEBHOOKS is right.'

function checkWebhook({ webhook, topic, problem, lagSeconds, missed }: WebhookState): HealthCheck {
  const name = `webhook ${webhook} (${topic})`
  const lag = `is ${Math.round(lagSeconds)} s behind`
  if (problem)
    return failed(
      name,
      `${problem}, and ${lag}`,
      `${remedies[problem] ?? usualRemedy} Events wait meanwhile.`,
    )
  if (lagSeconds > lateSeconds)
    return failed(name, lag, 'Wait if it is catching up; otherwise see that a decision logger runs.')
  return passed(
    name,
    `${lagSeconds > 0 ? lag : 'is up to date'}${missed > 0 ? `, but has missed ${missed}` : ''}`,
  )
}

export const checkWebhooks = async ({ database }: Context): Promise<HealthCheck[]> =>
  (await readWebhookStates(database.db)).map((state) => ({ ...checkWebhook(state), aside: true }))

/** The decision logger sends, but one that does not run exports nothing. */
export function watchWebhooks({ database, metrics, log }: Context): Worker {
  const shared = { labelNames: ['webhook', 'topic'], registers: [metrics] }
  const lag = new Gauge({
    name: 'toolplane_webhook_lag_seconds',
    help: 'How far a webhook is behind.',
    ...shared,
  })
  const missedEvents = new Counter({
    name: 'toolplane_webhook_missed_total',
    help: 'Events that a webhook refused for good, or that retention took first.',
    ...shared,
  })
  return startWorker({ task: 'watch the webhooks', log, everyMs: 3000 }, async () => {
    const states = await readWebhookStates(database.db)
    lag.reset()
    missedEvents.reset()
    for (const { webhook, topic, lagSeconds, missed } of states) {
      lag.set({ webhook, topic }, lagSeconds)
      missedEvents.inc({ webhook, topic }, missed)
    }
  })
}
