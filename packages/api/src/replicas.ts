import { z } from 'zod'

export const replicas = z.object({
  revision: z.int().describe('The newest revision.'),
  items: z.array(
    z.object({
      part: z.enum(['tuple-syncer', 'authz-bridge', 'toolset-server', 'gateway']),
      name: z.string(),
      gateway: z.string().optional().describe('Whose replica it is, as namespace/name.'),
      revision: z.int().describe('It enforces every revision up to this one.'),
      lag: z.int().describe('How many revisions it is behind.'),
      problem: z.string().optional(),
      silentSince: z.string().optional().describe('When it stopped reporting. It may still be serving.'),
    }),
  ),
  problem: z.string().optional().describe('Why no report reaches the route service.'),
  repairs: z
    .array(z.object({ time: z.string(), tuples: z.int(), scopes: z.array(z.string()) }))
    .describe('The latest drift that the leading syncer has found in OpenFGA, newest first.'),
})

export type Replicas = z.infer<typeof replicas>
