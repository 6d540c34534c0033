import { pageOf, pageQuery, type RevisionSummary, revisionDetail, revisionSummary } from '@toolplane/api'
import { diffOf } from '@toolplane/audit'
import { actionOf, limits } from '@toolplane/model'
import { listRevisions, readRevisions } from '@toolplane/store'
import { findWriteKey } from '@toolplane/store/queries/write-keys'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import { notFound } from '../http/problems.ts'
import type { Rights } from '../http/rights.ts'
import { confirmationsFor } from './redact.ts'

interface Header {
  number: number
  time: Date
  actor: string
  reason?: string | null
  /** Those that it changed. */
  namespaces: string[]
}

/** A reason speaks of the whole revision, so it is for those who may see all of that. */
export const summaryFor = (
  rights: Rights,
  { number, time, actor, reason, namespaces }: Header,
): RevisionSummary => ({
  revision: number,
  time: time.toISOString(),
  actor,
  reason: (reason && namespaces.every((namespace) => rights.can('viewer', namespace)) && reason) || undefined,
})

export function revisionEndpoints(api: Api, { database, follower, rollout }: Context): void {
  const listSchema = {
    operationId: 'listRevisions',
    summary: 'The revisions, newest first',
    querystring: pageQuery
      .extend({
        idempotencyKey: z
          .string()
          .max(limits.idempotencyKeyLength)
          .regex(/^[^\0]+$/, 'must not be empty, or hold a NUL character')
          .optional()
          .describe('Only the revision that your write of this Idempotency-Key stored, if any.'),
      })
      .strict(),
    response: { 200: pageOf(revisionSummary), ...problems },
  }
  api.get(
    '/v1/revisions',
    { schema: listSchema, config: forRoleHolders },
    async ({ query, rights, principal }) => {
      if (query.idempotencyKey) {
        const used = await findWriteKey(database.db, { actor: principal.actor, key: query.idempotencyKey })
        const own = used ? await listRevisions(database.db, { before: used.revision + 1, limit: 1 }) : []
        return { items: own.map((row) => summaryFor(rights, row)), next: null }
      }
      const found = await listRevisions(database.db, {
        namespaces: rights.readable(),
        before: readCursor(z.int(), query.cursor),
        limit: query.limit + 1,
      })
      const { rows, next } = toPage(found, query.limit, ({ number }) => number)
      return { items: rows.map((row) => summaryFor(rights, row)), next }
    },
  )

  const getSchema = {
    operationId: 'getRevision',
    summary: 'What one revision changed, and which replicas have it',
    params: z.object({ number: z.coerce.number().int().min(1) }),
    response: { 200: revisionDetail, ...problems },
  }
  api.get(
    '/v1/revisions/:number',
    { schema: getSchema, config: forRoleHolders },
    async ({ params, rights }) => {
      const [revision] = await readRevisions(database.db, params.number - 1, 1)
      const visible = revision?.changes.filter(({ namespace }) => rights.can('viewer', namespace)) ?? []
      if (!revision || visible.length === 0) throw notFound(`revision ${params.number}`)
      await follower.catchUp()
      const changes = visible.map((change) => ({
        ...change,
        namespace: change.namespace || undefined,
        action: actionOf(change),
        diff: diffOf(change),
      }))
      const namespaces = revision.changes.map(({ namespace }) => namespace)
      const replicas = confirmationsFor(rights, rollout.confirmations(params.number))
      return { ...summaryFor(rights, { ...revision, namespaces }), changes, replicas }
    },
  )
}
