import { contentKinds, hostOf, limits } from '@toolplane/model'
import { z } from 'zod'
import type { Channel } from './bus.ts'
import { gatewayToken } from './reports.ts'

const allowedUpstreams = z.array(z.string())

export const plainPath = z
  .string()
  .max(limits.probePathLength)
  .regex(/^(\/[\w.~%@:+-]+)*\/?$/)

/** These come with a list. */
export const listedReasons = ['Listed', 'PagesMissing', 'ToolUnreadable'] as const

const definitions = z
  .array(z.union([z.object({ json: z.string() }), z.object({ name: z.string() })]))
  .max(limits.toolsPerRoute)

/** Those who answer dial what tenants choose, so nothing that they say is trusted. */
export const probeAnswer = z.object({
  reason: z.enum([
    ...listedReasons,
    'CredentialsRequired',
    'CredentialUnusable',
    'CredentialEchoed',
    'ProberUnavailable',
    'TooManyTools',
    'UpstreamNotAllowed',
    'UpstreamNotMcp',
    'UpstreamRedirects',
    'UpstreamUnreachable',
    'WrongTransport',
  ]),
  message: z
    .string()
    .max(limits.probeMessageLength)
    .regex(/^[ -~]*$/),
  /** An address of the upstream's that the gateway may not dial. */
  refusedAddress: z.union([z.ipv4(), z.ipv6()]).optional(),
  /** Where the upstream's redirects end, on its own origin. */
  path: plainPath.optional(),
  /** Whether some of the tools came after the first page. */
  paged: z.boolean().optional(),
  /** Whether it is known to be from before MCP 2026-07-28. */
  older: z.boolean().optional(),
  /** Each tool's JSON, or only its name where that is too large to keep. */
  tools: definitions.optional(),
  /** The same for each other kind that the upstream has listed, or does not offer. */
  content: z.partialRecord(z.enum(contentKinds), definitions).optional(),
})

export type ProbeAnswer = z.infer<typeof probeAnswer>

export function notAllowed(url: string, address: string) {
  // Without its zone, which is the asking machine's own.
  const refusedAddress = address.replace(/%.*/, '')
  const message = `${hostOf(url)} resolves to ${refusedAddress}, which allowedUpstreams does not list`
  return { reason: 'UpstreamNotAllowed' as const, message, refusedAddress }
}

const proberRequest = z.object({
  upstream: z.object({ url: z.string(), transport: z.enum(['http', 'sse']) }),
  allowedUpstreams,
  /** A private CA, as PEM. */
  ca: z.string().optional(),
})

export type ProberRequest = z.infer<typeof proberRequest>

/** It names no URL and no credential. The agent takes both from its own route table. */
const agentRequest = z.object({ fingerprint: z.string(), allowedUpstreams })

export type AgentRequest = z.infer<typeof agentRequest>

const prober = 'toolplane.probe.prober'

export const proberProbes = { subject: prober, request: proberRequest }

export const agentProbes = (gateway: string) => ({
  subject: `toolplane.probe.gateway.${gatewayToken(gateway)}`,
  request: agentRequest,
})

/** Gives the addresses of a URL's host, or none when the lookup fails. */
export const lookUpChannel: Channel<string, string[]> = {
  subject: `${prober}.look-up`,
  schema: z.string(),
  reply: z.array(z.union([z.ipv4(), z.ipv6()])),
}

export const proberHealthChannel: Channel<null, true> = {
  subject: `${prober}.health`,
  schema: z.null(),
  reply: z.literal(true),
}
