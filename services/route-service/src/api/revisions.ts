import {
  actionOf,
  pageOf,
  pageQuery,
  type RevisionSummary,
  revisionDetail,
  revisionSummary,
} from '@toolplane/model'
import { listRevisions, readRevisions } from '@toolplane/store'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, problems } from './api.ts'
import { readCursor, toPage } from './paging.ts'
import { notFound } from './problems.ts'

const summaryOf = ({
  number,
  time,
  actor,
  reason,
}: {
  number: number
  time: Date
  actor: string
  reason?: string | null
}): RevisionSummary => ({
  revision: number,
  time: time.toISOString(),
  actor,
  reason: reason ?? undefined,
})

export function revisionEndpoints(api: Api, { database, follower, rollout }: Context): void {
  const listSchema = {
    operationId: 'listRevisions',
    summary: 'The history, newest first',
    querystring: pageQuery.strict(),
    response: { 200: pageOf(revisionSummary), ...problems },
  }
  api.get('/v1/revisions', { schema: listSchema }, async ({ query: { cursor, limit } }) => {
    const found = await listRevisions(database.db, { before: readCursor(z.int(), cursor), limit: limit + 1 })
    const { rows, next } = toPage(found, limit, ({ number }) => number)
    return { items: rows.map(summaryOf), next }
  })

  const getSchema = {
    operationId: 'getRevision',
    summary: 'What one revision changed, and which replicas have it',
    params: z.object({ number: z.coerce.number().int().min(1) }),
    response: { 200: revisionDetail, ...problems },
  }
  api.get('/v1/revisions/:number', { schema: getSchema }, async ({ params: { number } }) => {
    const [revision] = await readRevisions(database.db, number - 1, 1)
    if (!revision) throw notFound(`revision ${number}`)
    await follower.catchUp()
    const changes = revision.changes.map((change) => ({
      ...change,
      namespace: change.namespace || undefined,
      action: actionOf(change),
    }))
    return { ...summaryOf(revision), changes, replicas: rollout.confirmations(number) }
  })
}
