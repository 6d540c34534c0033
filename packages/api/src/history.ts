import { kindNames } from '@toolplane/model'
import { namespaceName, objectName, timestamp } from '@toolplane/model/fields'
import { z } from 'zod'
import { actorName, anySubject, routeKey } from './access.ts'
import { asOf } from './objects.ts'
import { fieldChange, revisionSummary } from './revisions.ts'

export const historyQuery = z.strictObject({
  route: routeKey
    .optional()
    .describe('A route with its grants, policy, catalog, and the Teams and Blocks that bore on it.'),
  subject: anySubject
    .optional()
    .describe('Changes that add or remove it, or alter what names it or a Team that it was in.'),
  namespace: namespaceName.optional(),
  kind: z.enum([...kindNames, 'AccessRequest', 'AccountLink']).optional(),
  name: objectName.optional(),
  actor: actorName.optional(),
  since: timestamp.optional(),
  until: timestamp.optional(),
  asOf,
})

export const historyEntry = revisionSummary.extend({
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  action: z.enum(['create', 'update', 'delete']),
  diff: z.array(fieldChange),
})

export type FieldChange = z.infer<typeof fieldChange>
export type HistoryQuery = z.infer<typeof historyQuery>
export type HistoryEntry = z.infer<typeof historyEntry>
