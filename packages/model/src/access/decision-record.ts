import { z } from 'zod'

/** One line of the decision log. It never holds arguments or tokens. */
export const decisionRecord = z.object({
  id: z.uuid(),
  /** Milliseconds since the epoch. */
  time: z.number(),
  /** A subject, such as `user:alice`. Absent when the request named no one. */
  caller: z.string().optional(),
  displayName: z.string().optional(),
  agent: z.string().optional(),
  /** `namespace/name` */
  route: z.string().optional(),
  /** The JSON-RPC method; else `GET`, `DELETE` or `response`. */
  method: z.string().optional(),
  tool: z.string().optional(),
  allowed: z.boolean(),
  reason: z.string(),
  /** The token's groups that a grant on this route or agent names. */
  groups: z.array(z.string()),
  /** The newest revision that the bridge had been told of. Absent when it had no lease. */
  revision: z.int().optional(),
  durationMs: z.number(),
  traceId: z.string().optional(),
  /** `namespace/name` of the Toolset that passed the request on. */
  toolset: z.string().optional(),
})

export type DecisionRecord = z.infer<typeof decisionRecord>

export const decisionBatch = z.object({
  bridge: z.string(),
  decisions: z.array(decisionRecord),
  /** Decisions that were made but could not be kept, so that the log shows its own gaps. */
  dropped: z.object({ id: z.uuid(), count: z.int(), from: z.number(), to: z.number() }).optional(),
  /** Where the batch stands among its bridge's, so that one which is missing shows. Times are by the bridge's clock. */
  progress: z
    .object({
      /** When the bridge started, and how many decisions its earlier batches hold. */
      since: z.number(),
      before: z.int().nonnegative(),
      /** No later batch holds a decision from before this. */
      through: z.number(),
      sentAt: z.number(),
      last: z.boolean().optional(),
    })
    .optional(),
})

export type DecisionBatch = z.infer<typeof decisionBatch>
