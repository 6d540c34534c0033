import { randomBytes } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { json } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { limits } from '@toolplane/model'
import { appendDecisions } from '@toolplane/store'
import { readLogAfter } from '@toolplane/store/queries/decisions-follow'
import { rollUpDecisions } from '@toolplane/store/queries/decisions-roll-up'
import { range } from 'es-toolkit'
import { toRecord } from './decision-queries.ts'
import type { Section } from './section.ts'

const backlogAtFullScale = 1_000_000
const callsPerRound = 5000

/** An endpoint is down while the log fills, and then takes all of it. */
export const webhooks: Section = {
  name: 'webhooks',
  async run({ emptyInstallation, scale, workload, report }) {
    const rounds = range(Math.ceil((backlogAtFullScale * scale) / callsPerRound))
    const total = rounds.length * callsPerRound
    const [taken, progress] = [new Set<string>(), new EventEmitter()]
    let up = false
    let startedAt = 0
    const endpoint = await serveHttp(async (request, response) => {
      if (!up) return response.writeHead(503).end()
      startedAt ||= performance.now()
      for (const { id } of (await json(request)) as { id: string }[]) taken.add(id)
      response.end()
      if (taken.size >= total) progress.emit('done')
    })
    const secret = `whsec_${randomBytes(32).toString('base64')}`
    const webhook = { name: 'siem', url: endpoint.url, secret, events: ['decisions'], backfill: true }
    const { database, stop } = await emptyInstallation({ TOOLPLANE_WEBHOOKS: JSON.stringify([webhook]) })
    const perSecond = (since: number) => (total * 1000) / (performance.now() - since)
    try {
      for (const round of rounds) {
        const decisions = workload.calls(callsPerRound, round).map((call) => toRecord(call, Date.now()))
        await appendDecisions(database.db, { bridge: 'bench', decisions })
      }
      await rollUpDecisions(database.db)
      up = true
      await once(progress, 'done')
      const value = perSecond(startedAt)

      const readFrom = performance.now()
      for (let position = 0; position < total; )
        ({ position } = await readLogAfter(database.db, position, limits.webhookBatchEvents))
      const against = { name: 'only reading them', value: perSecond(readFrom) }
      report({ work: 'A backlog sent to a webhook', unit: '/s', value, against, note: `${total} decisions` })
    } finally {
      await Promise.all([stop(), endpoint.stop()])
    }
  },
}
