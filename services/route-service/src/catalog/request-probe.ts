import type { Bus } from '@toolplane/events'
import { protectedResourceChannel } from '@toolplane/events/links'
import { requestAtLength } from '@toolplane/events/long-replies'
import {
  agentProbes,
  listedReasons,
  lookUpChannel,
  notAllowed,
  probeAnswer,
  proberProbes,
} from '@toolplane/events/probes'
import {
  type ContentKind,
  catalogExcess,
  type Definition,
  hostOf,
  isToolName,
  limits,
  type Refusal,
  type ResolvedRoute,
  readEntry,
  refusedAddress,
} from '@toolplane/model'
import { httpUrl } from '@toolplane/model/fields'
import { mapValues } from 'es-toolkit'
import pTimeout from 'p-timeout'
import { needsGateway, targetOf } from './probe-target.ts'

export interface ProbeResult extends Refusal {
  tools?: Definition[]
  content?: Partial<Record<ContentKind, Definition[]>>
  paged?: boolean
  older?: boolean
  /** Where the upstream's redirects end, on its own origin. */
  path?: string
  /** An address of the upstream's that the gateway may not dial. */
  refusedAddress?: string
}

// Beyond the probe's own time, for an agent's wait for its route table and for the way there and back.
const slackMs = 5000

const unreadable: ProbeResult = { reason: 'UpstreamNotMcp', message: "the probe's answer cannot be read" }

/** A URL's addresses as the prober finds them, if it does, and the first that may not be dialled. */
export async function requestLookUp(bus: Bus, url: string, allowedUpstreams: string[]) {
  const addresses = await bus.request(lookUpChannel, url, limits.probeSeconds * 1000).catch(() => [])
  return { addresses, refused: refusedAddress(allowedUpstreams, hostOf(url), addresses) }
}

/** The first authorization server that an upstream names as its own, if the prober finds one. */
export async function requestIssuer(bus: Bus, route: ResolvedRoute): Promise<string | undefined> {
  const { upstream, allowedUpstreams } = targetOf(route)
  const found = await bus
    .request(protectedResourceChannel, { upstream, allowedUpstreams }, limits.probeSeconds * 1000)
    .catch(() => undefined)
  return found && 'authorizationServers' in found
    ? httpUrl.safeParse(found.authorizationServers?.[0]).data
    : undefined
}

/** Names and digests are worked out here, so that no answer can pass one text off under another's digest. */
function readAnswer(text: string): ProbeResult {
  const {
    reason,
    message,
    refusedAddress,
    path,
    tools: listed,
    content: others = {},
    ...traits
  } = probeAnswer.parse(JSON.parse(text))
  if (!listedReasons.some((one) => one === reason)) return { reason, message, refusedAddress, path }
  if (!listed) return unreadable
  const read = (items: typeof listed = [], kind?: ContentKind) =>
    items.flatMap((item): Definition | [] => {
      if ('json' in item) return readEntry(kind, item.json) ?? []
      return isToolName(item.name) ? { name: item.name, json: '' } : []
    })
  const [tools, content] = [read(listed), mapValues(others, read)]
  const excess = catalogExcess(tools)
  return excess ? { reason: 'TooManyTools', message: excess } : { reason, message, tools, content, ...traits }
}

async function ask(bus: Bus, route: ResolvedRoute): Promise<ProbeResult> {
  const { upstream, fingerprint } = route.config
  const { allowedUpstreams, key: gateway } = route.gateway
  const byAgent = needsGateway(route)
  // A withdrawn route is in no agent's route table, so the prober alone says when one goes and when it returns.
  const { refused } = byAgent ? await requestLookUp(bus, upstream.url, allowedUpstreams) : {}
  if (refused) return notAllowed(upstream.url, refused)
  const bounds = {
    timeoutMs: (limits.probeSeconds + limits.probeGoodbyeSeconds) * 1000 + slackMs,
    maxBytes: limits.probeAnswerBytes,
  }
  // The prober never stands in for an agent: a list made without the credential would replace the one made with it.
  const text = byAgent
    ? await requestAtLength(bus, agentProbes(gateway), { fingerprint, allowedUpstreams }, bounds)
    : await requestAtLength(bus, proberProbes, targetOf(route), bounds)
  try {
    const result = text === undefined ? unreadable : readAnswer(text)
    return byAgent ? { ...result, refusedAddress: undefined } : result
  } catch {
    return unreadable
  }
}

/** Has a route's upstream asked for its tools, by the prober or by its gateway's agent. It does not throw. */
export function requestProbe(bus: Bus, route: ResolvedRoute, stop: AbortSignal): Promise<ProbeResult> {
  const silent = needsGateway(route) ? `agent of ToolGateway ${route.gateway.key}` : 'catalog prober'
  return pTimeout(ask(bus, route), { milliseconds: Infinity, signal: stop }).catch(() => ({
    reason: 'ProberUnavailable',
    message: `no ${silent} answers over NATS`,
  }))
}
