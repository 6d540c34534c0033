import type { IncomingMessage } from 'node:http'
import type { ContextVerifier } from '@toolplane/identity/agent-context'
import { expiryOf, GatewayTokens, KeysUnavailable } from '@toolplane/identity/gateway-tokens'
import type { KeySet } from '@toolplane/identity/key-keeper'
import { readAgent, tokenAgentOf } from '@toolplane/identity/read-agent'
import { bearerOf } from '@toolplane/identity/verify-token'
import {
  anonymousCaller,
  type DecisionReason,
  decisionReasons,
  formatSubject,
  type GatewayAccess,
  gatewayHeader,
  issuersOf,
  pathOfAudience,
  perObject,
  type ResolvedGateway,
  type ResolvedToolset,
  readToken,
  toolsetAt,
} from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { attempt, attemptAsync } from 'es-toolkit'
import type { Directory } from '../directory/directory.ts'
import type { Offer } from '../directory/offers.ts'
import { savedFile } from '../saved-file.ts'
import type { Settings } from '../settings.ts'
import type { Visitor } from './visitor.ts'

/** A caller who may connect: anyone whom the gateway identifies and no Block names, even with no grant yet. */
export interface Admitted {
  toolset: ResolvedToolset
  visitor: Visitor
  offer: Offer
}

export interface TurnedAway {
  status: 401 | 403 | 404 | 503
  reason?: DecisionReason
  /** Who it was, if a Block is the reason. */
  blocked?: Admitted
  message: string
}

export type Admit = (request: Pick<IncomingMessage, 'url' | 'headers'>) => Promise<Admitted | TurnedAway>

const notFound: TurnedAway = { status: 404, message: 'There is no such Toolset on this gateway.' }

const forbidden = (reason: DecisionReason, message: string = decisionReasons[reason]): TurnedAway => ({
  status: 403,
  reason,
  message,
})

const agentRulesOf = perObject(({ auth, agentContext, agentClients }: GatewayAccess) => ({
  auth: auth.mode,
  agentContext,
  agentClients: new Map(Object.entries(agentClients)),
}))

/** The gateway has checked the token already, but anyone who reaches this service could claim to be the gateway. */
export async function openAdmission(
  settings: Settings,
  directory: Directory,
  verifyContext: ContextVerifier | undefined,
  log: Logger,
): Promise<{ admit: Admit; stop(): void }> {
  const file = savedFile(settings.TOOLPLANE_TOOLSET_DIR, 'keys.json', log)
  const text = await file.read()
  const saved: Record<string, KeySet[]> = attempt(() => JSON.parse(text ?? ''))[1] ?? {}
  const verifiers = new Map<string, GatewayTokens>()

  function tokensOf(gateway: string): GatewayTokens {
    const tokens =
      verifiers.get(gateway) ??
      new GatewayTokens({
        log,
        settings,
        saved: [saved[gateway] ?? []].flat(),
        onKeys: (keys) => void file.write(JSON.stringify(Object.assign(saved, { [gateway]: keys }))),
      })
    verifiers.set(gateway, tokens)
    return tokens
  }

  async function identify({ key, access }: ResolvedGateway, headers: Record<string, string>, asked: string) {
    const { auth } = access
    const token = bearerOf(headers.authorization)
    if (auth.mode === 'none' || (auth.mode === 'optional' && token === undefined))
      return { caller: anonymousCaller, expiresAt: Infinity }
    if (token === undefined) return { status: 401, message: 'Send a bearer token.' } as const
    const [error, claims] = await attemptAsync(() => tokensOf(key).verify(access, token))
    if (error instanceof KeysUnavailable)
      return { status: 503, message: "The identity provider's keys cannot be fetched." } as const
    if (!claims) return { status: 401, message: 'The token is not valid for this gateway.' } as const
    const caller = readToken(
      claims,
      issuersOf(auth),
      (audience) => toolsetAt(pathOfAudience(audience, access.publicUrl) ?? '', key) === asked,
    )
    if ('invalid' in caller) return { status: 401, message: `No caller: ${caller.problem}.` } as const
    if ('problem' in caller) return forbidden('no_identity', `No caller: ${caller.problem}.`)
    return { caller, expiresAt: expiryOf(claims) }
  }

  const admit: Admit = async ({ url = '', headers: given }) => {
    if (!directory.loaded()) return { status: 503, message: 'The Toolsets have not been loaded yet.' }
    const headers = given as Record<string, string>
    const gateway = directory.gateway(headers[gatewayHeader] ?? '')
    if (!gateway) return notFound
    const asked = toolsetAt(url.split('?', 1)[0] ?? '', gateway.key) ?? ''
    const identified = await identify(gateway, headers, asked)
    if ('status' in identified) return identified as TurnedAway
    const { origin } = headers
    if (origin !== undefined && !gateway.access.corsOrigins?.includes(origin))
      return forbidden('origin_not_allowed')

    const { caller, expiresAt } = identified
    const rules = agentRulesOf(gateway.access)
    const { agent, problem } = readAgent(headers, rules, caller, verifyContext)
    const subject = formatSubject(caller)
    const visitor: Visitor = {
      caller,
      subject,
      groups: caller.groups,
      agent,
      problem,
      expiresAt,
      owner: JSON.stringify([gateway.key, subject, tokenAgentOf(caller, rules)]),
      key: JSON.stringify([subject, caller.alias?.id, agent, problem, caller.groups]),
    }
    const toolset = directory.toolset(asked)
    const offer = toolset?.gateway.accessPrint === gateway.accessPrint && directory.offer(toolset, visitor)
    if (!toolset || !offer) return notFound
    const admitted = { toolset, visitor, offer }
    return offer.blocked ? { ...forbidden('blocked'), blocked: admitted } : admitted
  }

  return {
    admit,
    stop() {
      for (const tokens of verifiers.values()) tokens.stop()
    },
  }
}
