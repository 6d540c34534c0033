import type { GatewayAccess, GatewayAuth } from '@toolplane/model'
import { carriesCredential, maskUrl, someOf } from '@toolplane/model'
import { difference } from 'es-toolkit'
import { type FieldGains, gainsBy, nothing } from './field-gains.ts'

/** The clients whose tokens change their agent. An unlisted client has none. */
export function changedClients(was: GatewayAccess, is: GatewayAccess) {
  if (was === is || was.auth.mode === 'none' || is.auth.mode === 'none') return []
  const [had, has] = [new Map(Object.entries(was.agentClients)), new Map(Object.entries(is.agentClients))]
  return [...new Set([...had.keys(), ...has.keys()])]
    .map((client) => ({ client, from: had.get(client), to: has.get(client) }))
    .filter(({ from, to }) => from !== to)
}

const authGains: FieldGains<Exclude<GatewayAuth, { mode: 'none' }>> = {
  // What `anonymous` gains is listed as any subject's gain is.
  mode: nothing,
  issuer: (_, { issuer }) =>
    `tokens of issuer ${maskUrl(issuer)} will be accepted, with the grants of whomever they name`,
  audiences: (was, is) =>
    difference(is.audiences, was.audiences).map((name) => `tokens for audience ${name} will be accepted`),
  jwksUrl: (_, { jwksUrl }) =>
    `tokens signed with the keys ${jwksUrl ? `at ${maskUrl(jwksUrl)}` : 'that the issuer publishes'} will be accepted`,
  identityClaim: (was, is) =>
    `people will be known by the claim ${is.identityClaim} and not ${was.identityClaim}, so each grant and Block may come to mean someone else`,
  groupsClaim: (was, is) =>
    `groups will be read from the claim ${is.groupsClaim} and not ${was.groupsClaim}, so each group may have other members`,
}

/** Whether an agent is granted anything on the routes in question. */
type IsGranted = (agent: string) => boolean

const accessGains: FieldGains<GatewayAccess, IsGranted> = {
  auth({ auth: was }, { auth: is }) {
    if (was.mode === 'none') return undefined
    if (is.mode === 'none')
      return "no token will be needed, so Blocks and agents' limits will hold no one back"
    return gainsBy(authGains, was, is, undefined)
  },
  agentContext: (was, is) =>
    is.agentContext === 'optional' &&
    was.auth.mode !== 'none' &&
    "calls will need no signed agent context, so an agent with a person's token can leave its limits behind",
  agentClients: (was, is, isGranted) =>
    changedClients(was, is).flatMap(({ client, from, to }) => {
      const tokens = `tokens of client ${client} will`
      if (to === undefined)
        return `${tokens} no longer be agent:${from}'s, and have all that their users have`
      if (from !== undefined) return `${tokens} be agent:${to}'s and not agent:${from}'s`
      return was.agentContext === 'required' && isGranted(to)
        ? `${tokens} have the tools of agent:${to}, with no signed agent context`
        : []
    }),
  corsOrigins(was, is) {
    const added = difference(is.corsOrigins ?? [], was.corsOrigins ?? [])
    return added.length > 0 && `web pages of ${someOf(added)} will be able to call`
  },
  callerHeaders: (was, is) =>
    (was.callerHeaders ?? [])
      .filter((header) => !carriesCredential(header, is.callerHeaders))
      .map((header) => `the upstream will receive callers' header ${header} unasked`),
  // These say how a proxy is configured and found. The bridge decides as before.
  routingMode: nothing,
  publicUrl: nothing,
  // A refusal under either status.
  refusalStatus: nothing,
}

/** What requests gain by being read differently, whatever the grants are. */
export const tokenGains = (was: GatewayAccess, is: GatewayAccess, isGranted: IsGranted): string[] =>
  gainsBy(accessGains, was, is, isGranted)
