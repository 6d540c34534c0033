import { setTimeout as sleep } from 'node:timers/promises'
import { limits } from '@toolplane/model'
import { startWorker, type Term, type Worker } from '@toolplane/service-kit'
import {
  type Cursor,
  claimCursor,
  moveCursor,
  noteProblem,
  type Place,
  readTopicEnd,
  type Topic,
  wantOnlyCursors,
} from '@toolplane/store/queries/webhook-cursors'
import type { Context } from '../context.ts'
import { type Endpoint, EndpointFault, openEndpoint } from './endpoint.ts'
import type { RequestData } from './events.ts'
import { beginning, type Item, readTopic } from './read-topic.ts'
import { sendItems } from './send-items.ts'
import type { Webhook, WebhookSettings } from './settings.ts'

const longestRetryAfterMs = 300_000

const retryMs = (failures: number, { retryAfterMs }: EndpointFault): number =>
  Math.max(
    Math.min(250 * 2 ** failures, limits.webhookRetrySeconds * 1000),
    Math.min(retryAfterMs, longestRetryAfterMs),
  )

/** Each pass starts from the cursor in Postgres, so nothing that a replica remembers can outlast a restore. */
function deliverTopic(
  context: Context,
  term: Term,
  webhook: Webhook,
  endpoint: Endpoint,
  topic: Topic,
): Worker {
  const { db } = context.database
  const key = { webhook: webhook.name, topic }
  const log = context.log.child(key)
  const isWanted = ({ event }: Item) =>
    webhook.namespaces?.includes((event.data as RequestData).namespace) ?? true
  let failures = 0

  function assertLeading(): void {
    if (term.remainingMs() <= 0) throw new Error('the lease has run out')
  }

  async function sendPage(cursor: Cursor, end: Place, signal: AbortSignal): Promise<void> {
    const { items, next } = await readTopic[topic](db, cursor, end)
    await sendItems(items.filter(isWanted), {
      ...endpoint,
      post(batch) {
        assertLeading()
        return endpoint.post(batch, signal)
      },
      async moved(to, missed) {
        await moveCursor(db, cursor, to, missed)
        if (missed > 0) log.warn({ missed }, 'a webhook has missed events, and was told which')
        if (failures > 0) log.info('a webhook takes events again')
        failures = 0
      },
    })
    await moveCursor(db, cursor, next)
    if (next.position < end.position) worker.wake()
  }

  const worker = startWorker({ task: 'send to a webhook', log, everyMs: 1000 }, async (signal) => {
    assertLeading()
    const end = await readTopicEnd(db, topic)
    const cursor = await claimCursor(db, key, webhook.backfill ? beginning : end, end)
    if (cursor.position === end.position) return
    await sendPage(cursor, end, signal).catch(async (error) => {
      if (!(error instanceof EndpointFault)) throw error
      if (error.message !== cursor.problem) log.warn(`a webhook ${error.message}; retrying`)
      await noteProblem(db, cursor, error.message)
      await sleep(retryMs(failures++, error), undefined, { signal })
      worker.wake()
    })
  })
  return worker
}

/** Each webhook has a cursor and a worker for each of its topics, so that none waits for another. */
export function deliverToWebhooks(
  context: Context,
  term: Term,
  settings: WebhookSettings,
): Pick<Worker, 'stop'> {
  const { TOOLPLANE_WEBHOOKS: webhooks = [], TOOLPLANE_CONSOLE_URL: consoleUrl } = settings
  const keys = webhooks.flatMap(({ name, events }) => events.map((topic) => ({ webhook: name, topic })))
  const opened = webhooks.map((webhook) => ({ webhook, endpoint: openEndpoint(webhook, consoleUrl) }))
  const workers = [
    startWorker({ task: 'set aside removed webhooks', log: context.log, everyMs: 60_000 }, () =>
      wantOnlyCursors(context.database.db, keys),
    ),
    ...opened.flatMap(({ webhook, endpoint }) =>
      webhook.events.map((topic) => deliverTopic(context, term, webhook, endpoint, topic)),
    ),
  ]
  return {
    async stop() {
      // Together, since only closing ends a request that has not connected yet.
      await Promise.all([
        ...workers.map((one) => one.stop()),
        ...opened.map(({ endpoint }) => endpoint.close()),
      ])
    },
  }
}
