import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { openDatabase } from '@toolplane/store'
import { readLogAfter } from '@toolplane/store/queries/decisions-follow'
import { range } from 'es-toolkit'
import { webhookSecret } from '../support/webhook-receiver.ts'
import type { Cluster } from './cluster.ts'
import { readHistory } from './history.ts'
import { holdsToken, type RunRecord } from './record.ts'
import { until } from './until.ts'

/** A webhook's endpoint, which keeps only the order in which each event first came. */
export async function startWebhook({ leaks }: RunRecord) {
  const [revisions, decisions] = [new Set<number>(), new Set<string>()]
  const server = await serveHttp(async (request, response) => {
    const body = await text(request)
    if (holdsToken(body)) leaks.push({ what: 'a token reached a webhook', where: request.url })
    for (const { type, data } of webhook.isDown ? [] : JSON.parse(body)) {
      if (type === 'dev.toolplane.revision.v1') revisions.add(data.revision)
      if (type === 'dev.toolplane.decision.v1') decisions.add(data.id)
    }
    response.writeHead(webhook.isDown ? 503 : 200).end()
  })
  const setting = JSON.stringify([{ name: 'siem', url: server.url, secret: webhookSecret, backfill: true }])
  const webhook = { ...server, setting, revisions, decisions, isDown: false }
  return webhook
}

function firstDifference<Id>(what: string, stored: Id[], received: Set<Id>): string | false {
  const inOrder = [...received]
  const at = stored.findIndex((id, index) => id !== inOrder[index])
  return at >= 0 && `the webhook got ${what} ${inOrder[at]} where ${stored[at]} is stored`
}

/** Resolves once the webhook has every revision and decision that is stored by now, in order. */
export async function allIsDelivered(cluster: Cluster): Promise<void> {
  const { postgres, webhook } = cluster
  const revisions = range(1, (await readHistory(postgres.url)).head + 1)
  const decisions = new Set<string>()
  const { db, close } = await openDatabase({ DATABASE_URL: postgres.url })
  try {
    for (let [position, head] = [0, 1]; position < head; ) {
      const page = await readLogAfter(db, position, 10_000)
      for (const entry of page.entries) if ('decision' in entry) decisions.add(entry.decision.id)
      ;({ position, head } = page)
    }
  } finally {
    await close()
  }
  await until(
    () =>
      firstDifference('revision', revisions, webhook.revisions) ||
      firstDifference('decision', [...decisions], webhook.decisions),
  )
}
