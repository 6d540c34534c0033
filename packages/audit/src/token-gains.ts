import type { GatewayAccess, GatewayAuth, TrustedIssuer } from '@toolplane/model'
import { carriesCredential, issuersOf, maskUrl, parseSubject, someOf } from '@toolplane/model'
import { difference, uniq } from 'es-toolkit'
import { type FieldGains, gainsBy, nothing } from './field-gains.ts'

/** The clients whose tokens change their agent. An unlisted client has none. */
export function changedClients(was: GatewayAccess, is: GatewayAccess) {
  if (was === is || was.auth.mode === 'none' || is.auth.mode === 'none') return []
  const [had, has] = [new Map(Object.entries(was.agentClients)), new Map(Object.entries(is.agentClients))]
  return [...new Set([...had.keys(), ...has.keys()])]
    .map((client) => ({ client, from: had.get(client), to: has.get(client) }))
    .filter(({ from, to }) => from !== to)
}

/** Whether a subject could come with a token that this key of `agentClients` means. */
export function mayUseClient(subject: string, key: string): boolean {
  const { type, id, issuer } = parseSubject(subject) ?? {}
  const program = parseSubject(key)
  if (program?.type === 'service_account')
    return subject === key || (type === 'group' && issuer === program.issuer)
  const [, named, client = key] = /^client@([^:]+):(.*)$/.exec(key) ?? []
  return (
    issuer === named && (type === 'user' || type === 'group' || (type === 'service_account' && id === client))
  )
}

const accepted = ({ name, issuer }: TrustedIssuer) =>
  `tokens of issuer ${maskUrl(issuer)} will be accepted, with the grants of whomever they name${name ? ` as @${name}` : ''}`

const otherKeys = (_: unknown, { jwksUrl, inCluster }: TrustedIssuer) =>
  `tokens signed with the keys ${inCluster ? 'of this cluster' : jwksUrl ? `at ${maskUrl(jwksUrl)}` : 'that the issuer publishes'} will be accepted`

const issuerGains: FieldGains<TrustedIssuer> = {
  name: nothing,
  issuer: (_, is) => accepted(is),
  audiences: (was, is) =>
    difference(is.audiences, was.audiences).map((name) => `tokens for audience ${name} will be accepted`),
  clientIds: (was, is) =>
    difference(is.clientIds ?? [], was.clientIds ?? []).map(
      (client) => `tokens of client ${client} will be accepted with no audience`,
    ),
  requiredClaims(was, is) {
    const required = new Map(Object.entries(is.requiredClaims ?? {}))
    return Object.entries(was.requiredClaims ?? {}).flatMap(([claim, values]) => {
      const added = someOf(difference(required.get(claim) ?? ['anything'], required.has(claim) ? values : []))
      return added ? `tokens whose claim ${claim} is ${added} will be accepted` : []
    })
  },
  jwksUrl: otherKeys,
  inCluster: otherKeys,
  ca: () => "the issuer's keys will be taken from a server that other certificates vouch for",
  identityClaim: (was, is) =>
    `people will be known by the claim ${is.identityClaim} and not ${was.identityClaim}, so each grant and Block may come to mean someone else`,
  groupsClaim: (was, is) =>
    `groups will be read from the claim ${is.groupsClaim} and not ${was.groupsClaim}, so each group may have other members`,
}

/** What `anonymous` gains by the mode is listed as any subject's gain is. */
function authGains(was: GatewayAuth, is: GatewayAuth): string[] {
  const known = new Map(issuersOf(was).map((trusted) => [trusted.name, trusted]))
  return issuersOf(is).flatMap((trusted) => {
    const before = known.get(trusted.name)
    if (!before) return accepted(trusted)
    const gains = uniq(gainsBy(issuerGains, before, trusted, undefined))
    return trusted.name ? gains.map((gain) => `at issuer ${trusted.name}, ${gain}`) : gains
  })
}

/** Whether an agent is granted anything on the routes in question. */
type IsGranted = (agent: string) => boolean

const accessGains: FieldGains<GatewayAccess, IsGranted> = {
  auth({ auth: was }, { auth: is }) {
    if (was.mode === 'none') return undefined
    if (is.mode === 'none')
      return "no token will be needed, so Blocks and agents' limits will hold no one back"
    return authGains(was, is)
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
  consoleUrl: nothing,
  publicUrl: (_, { auth, publicUrl }) =>
    auth.mode !== 'none' &&
    publicUrl &&
    `tokens whose audience is a route's or a Toolset's URL at ${publicUrl} will be accepted`,
  // This says how a proxy is configured. The bridge decides as before.
  routingMode: nothing,
  // What clients ask for changes no token's reading.
  signIn: nothing,
  // A refusal under either status.
  refusalStatus: nothing,
}

/** What requests gain by being read differently, whatever the grants are. */
export const tokenGains = (was: GatewayAccess, is: GatewayAccess, isGranted: IsGranted): string[] =>
  gainsBy(accessGains, was, is, isGranted)
