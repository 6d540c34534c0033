import { z } from 'zod'
import { resultOutcomes } from './logged-text.ts'

/** One line of the decision log. It never holds tokens. */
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
  prompt: z.string().optional(),
  /** Its URI. */
  resource: z.string().optional(),
  /** Those that the route's `log.arguments` names. Any but a string is its JSON. */
  arguments: z.record(z.string(), z.string()).optional(),
  /** The id of the request whose self-approved grant covered the call. */
  breakGlass: z.string().optional(),
  /** The route has `log.outcome`, so the call's result will be recorded under this id. */
  awaitsResult: z.literal(true).optional(),
})

export type DecisionRecord = z.infer<typeof decisionRecord>

/** The bridge that sees a result need not be the one that allowed its call. */
const callResult = z.object({
  id: z.uuid(),
  outcome: z.enum(resultOutcomes),
  callMs: z.int32().nonnegative(),
})

export type CallResult = z.infer<typeof callResult>

export const decisionBatch = z.object({
  bridge: z.string(),
  decisions: z.array(decisionRecord),
  results: z.array(callResult).optional(),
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
