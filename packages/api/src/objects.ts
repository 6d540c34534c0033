import type { Approval } from '@toolplane/model'
import {
  type Kind,
  kindNames,
  kinds,
  limits,
  managers,
  rateLimits,
  type Spec,
  signIn,
  specs,
} from '@toolplane/model'
import { reason, stringMap, timestamp } from '@toolplane/model/fields'
import { z } from 'zod'

export const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int(),
})

export const objectStatus = z
  .object({
    conditions: z.array(condition),
    url: z.string().optional(),
    publicUrl: z.string().optional().describe("Its URL under its gateway's publicUrl."),
    signIn: signIn.optional().describe('How clients get a token for that URL.'),
    serverId: z.string().optional(),
    gateway: z.string().optional().describe("A route's or a Toolset's gateway, as namespace/name."),
    tools: z
      .array(z.string())
      .optional()
      .describe("The catalogued tools that pass a route's filter and its pins."),
    awaitingApproval: z
      .int()
      .optional()
      .describe('How many definitions a pinned route hides until approved.'),
    hiddenTools: z.array(z.string()).optional().describe('Those that are filtered, or await approval.'),
    rateLimits: rateLimits.optional().describe("Those in force on a route: its own, or else its gateway's."),
    routes: z.array(z.string()).optional().describe("Of a Toolset's routes, those that you may read."),
    leftOut: z
      .array(z.string())
      .optional()
      .describe(
        "Routes that you may read, which a Toolset names but leaves out: they take a header of the caller's.",
      ),
    unmatched: z
      .array(z.string())
      .optional()
      .describe("A Toolset's globs that match no served route, in namespaces that you may read."),
    warnings: z
      .array(z.object({ code: z.string(), message: z.string() }))
      .optional()
      .describe("Only in the answer to a PUT: what the write's plan warns of."),
  })
  .meta({ id: 'Status' })

const servedMetadata = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  manager: z.enum(managers),
  generation: z.int(),
  revision: z
    .int()
    .describe('The revision of the last change. Sent back in a write, it must still be current.'),
  creationTimestamp: z.string(),
})

export const resourceSchema = (kind: Kind): z.ZodType<Resource> =>
  z.object({
    apiVersion: z.literal(kinds[kind].apiVersion),
    kind: z.literal(kind),
    metadata: servedMetadata,
    spec: specs[kind].optional().describe('Absent when the object is withdrawn.'),
    status: objectStatus,
  }) as z.ZodType<Resource>

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(limits.pageSize).default(100),
  cursor: z.string().optional().describe('The `next` of the page before.'),
})

export const asOf = z
  .union([z.string().regex(/^\d{1,15}$/), timestamp], {
    error: 'must be a revision, or a time with its zone such as 2030-01-01T00:00:00Z',
  })
  .optional()
  .describe('A revision, or a time with its zone. Default: now.')

export const pageOf = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: z.string().nullable() })

export const writeQuery = z.strictObject({
  wait: z.literal('enforced').optional(),
  timeout: z.coerce.number().positive().max(limits.waitSeconds).default(30).describe('Seconds to wait.'),
  reason: reason
    .regex(/^[^\0]*$/, 'must not hold a NUL character')
    .optional()
    .describe('Why, for the history.'),
  takeOver: z.stringbool().optional().describe("Become the manager of another manager's objects."),
})

export const writeHeaders = z.looseObject({
  'idempotency-key': z
    .string()
    .min(1)
    .max(limits.idempotencyKeyLength)
    .optional()
    .describe("Sent again with the same request, it stores nothing more, and gets that write's answer."),
})

export const writeResult = z
  .object({
    revision: z.int().describe('The new revision, or the current one when nothing changed.'),
    changes: z.array(
      z.object({
        kind: z.enum(kindNames),
        namespace: z.string().optional(),
        name: z.string(),
        action: z.enum(['create', 'update', 'delete']),
      }),
    ),
    skipped: z
      .array(
        z.object({
          apiVersion: z.string(),
          kind: z.string(),
          namespace: z.string().optional(),
          name: z.string().optional(),
        }),
      )
      .describe("Documents of kinds that are not Toolplane's."),
  })
  .meta({ id: 'WriteResult' })

export const localContext = z.object({ headers: stringMap, expiresAt: z.string() })

export type Condition = z.infer<typeof condition>
export type ObjectStatus = z.infer<typeof objectStatus>
export type WriteOptions = Partial<z.infer<typeof writeQuery>>
export type WriteResult = z.infer<typeof writeResult>
export type LocalContext = z.infer<typeof localContext>

export interface Page<Item> {
  items: Item[]
  next: string | null
}

/** An object as the API returns it. */
export type Resource<K extends Kind = Kind> = {
  [P in K]: {
    apiVersion: string
    kind: P
    metadata: z.infer<typeof servedMetadata>
    spec?: Spec<P>
    status: ObjectStatus
  }
}[K]

/** An object as a user writes it. */
export type Manifest<K extends Kind = Kind> = {
  [P in K]: {
    apiVersion: string
    kind: P
    metadata: Pick<Resource['metadata'], 'name' | 'namespace' | 'labels' | 'annotations'> & {
      revision?: number
    }
    spec?: Spec<P>
    status?: { url?: string; approved?: Approval[] }
  }
}[K]
