import { z } from 'zod'
import { routeKey } from './access.ts'

export const tokenQuestion = z.strictObject({
  claims: z.record(z.string(), z.unknown()).describe("A token's payload. Never send the token itself."),
  route: routeKey.optional().describe('Where it would be used. Default: anywhere on the default gateway.'),
  toolset: routeKey.optional().describe('The same, for a Toolset.'),
})

const tokenReading = z
  .object({
    reader: z.string().describe('The gateway, or the API.'),
    issuerName: z.string().optional().describe('Absent for the main issuer.'),
    subject: z.string().optional(),
    kind: z.enum(['person', 'program']).optional(),
    groups: z.array(z.string()).optional().describe('As subjects.'),
    client: z.string().optional(),
    agent: z.string().optional(),
    note: z.string().optional(),
    problem: z.string().optional().describe('Why it would be refused, were its signature and times right.'),
    remedy: z.string().optional(),
  })
  .meta({ id: 'TokenReading' })

export const tokenReadings = z.object({ gateway: tokenReading.optional(), api: tokenReading })

export type TokenQuestion = z.infer<typeof tokenQuestion>
export type TokenReading = z.infer<typeof tokenReading>
export type TokenReadings = z.infer<typeof tokenReadings>
