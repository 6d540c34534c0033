import { limits } from '@toolplane/model'
import { duration, namespaceName } from '@toolplane/model/fields'
import { z } from 'zod'
import { accessItem, note, repeated, routeKey } from './access.ts'
import { writeQuery, writeResult } from './objects.ts'
import { fieldChange, revisionSummary } from './revisions.ts'

export const planQuery = writeQuery.extend({
  dryRun: z.stringbool().optional().describe('Say what would change, and store nothing.'),
  plannedAt: z.coerce
    .number()
    .int()
    .min(0)
    .optional()
    .describe("A dry run's revision. The write is refused if anything that bears on it has changed since."),
})

export const applyQuery = planQuery.extend({
  expiresIn: duration(limits.expiresInDays * 86_400)
    .optional()
    .describe('Such as 1h. Each grant with no expiresAt ends this long after it is stored.'),
  prune: repeated(namespaceName, limits.pageSize).describe(
    "Delete this manager's objects in this namespace that the request does not hold.",
  ),
  pruneCluster: z
    .stringbool()
    .optional()
    .describe(
      "Delete this manager's Teams, AgentGrants and ClusterRoleGrants that the request does not hold.",
    ),
})

export const rollbackRequest = z
  .strictObject({
    toRevision: z.int().min(0),
    route: routeKey.optional(),
    namespace: namespaceName.optional(),
  })
  .refine(({ route, namespace }) => !(route && namespace), 'must not have both route and namespace')

export const planResult = writeResult
  .extend({
    changes: z.array(
      writeResult.shape.changes.element.extend({
        diff: z.array(fieldChange).optional().describe('In a dry run.'),
        undoes: z
          .array(revisionSummary)
          .optional()
          .describe("In an apply's dry run, the revisions whose work this reverses or overwrites."),
      }),
    ),
    access: z.object({
      gained: z.array(accessItem),
      lost: z.array(accessItem),
      truncated: z.literal(true).optional().describe('There may be more than is listed.'),
      subjects: z
        .object({ gained: z.int(), lost: z.int() })
        .optional()
        .describe('If truncated: at least this many gain, and lose.'),
    }),
    toolsets: z
      .array(
        z.object({
          toolset: z.string(),
          joined: z.array(z.string()),
          left: z.array(z.string()),
        }),
      )
      .optional()
      .describe(
        'The routes that join or leave each Toolset, of those that you may read. That grants nothing.',
      ),
    warnings: z.array(note),
    notPruned: z
      .array(writeResult.shape.changes.element.pick({ kind: true, name: true }))
      .optional()
      .describe(
        "In a prune by a cluster viewer: this manager's cluster objects that the request lacks, and that stay.",
      ),
  })
  .meta({ id: 'PlanResult' })

export type PlanOptions = Partial<z.infer<typeof planQuery>>
export type RollbackRequest = z.infer<typeof rollbackRequest>
export type PlanResult = z.infer<typeof planResult>
