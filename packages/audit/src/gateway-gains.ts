import type { AudienceSpec, CallerHeaders, CredentialSpec, ResolvedGateway } from '@toolplane/model'
import { gatewayAudiences, maskUrl, someOf } from '@toolplane/model'
import { difference, intersection, isEqual, omit, uniq } from 'es-toolkit'
import type { Trial } from './access-change.ts'
import { type FieldGains, gainsBy, nothing } from './field-gains.ts'

const added = (was: string[], is: string[]): string | undefined => someOf(difference(is, was)) || undefined

/** An absent list holds every namespace. */
const addedNamespaces = (was?: string[], is?: string[]): string | undefined =>
  was && (is ? added(was, is) : 'every namespace')

/** Each entry for a header must allow the namespace. */
function namespacesFor(headers: CallerHeaders, header: string): string[] | undefined {
  const lists = headers.flatMap(({ name, namespaces }) => (name === header && namespaces ? [namespaces] : []))
  return lists.length > 0 ? lists.reduce((common, list) => intersection(common, list)) : undefined
}

const usable = (_: unknown, { name, namespaces, hosts, allowInsecure }: CredentialSpec) =>
  `routes of ${someOf(namespaces)} will be able to use the credential ${name} with ${someOf(hosts)}${allowInsecure ? ', also over plain HTTP' : ''}`

const credentialGains: FieldGains<CredentialSpec> = {
  type: usable,
  file: usable,
  secret: usable,
  namespaces: (was, is) => added(was.namespaces, is.namespaces) && usable(was, is),
  hosts: (was, is) => added(was.hosts, is.hosts) && usable(was, is),
  allowInsecure: (was, is) => is.allowInsecure && usable(was, is),
  name: nothing,
  // The same routes send the same value to the same hosts.
  header: nothing,
  prefix: nothing,
  queryParameter: nothing,
}

/** An entry that is new, has wider lists, or differs in any other way lets routes ask for tokens that they could not. */
function entryGains<Entry extends AudienceSpec>(
  was: Entry[] = [],
  is: Entry[] = [],
  tokens: (entry: Entry) => string,
): string[] {
  const known = new Map(was.map((entry) => [entry.name, entry]))
  const terms = (entry: Entry) => omit(entry, ['namespaces', 'hosts'])
  return is.flatMap((entry) => {
    const { name, namespaces, hosts, scopes, allowInsecure } = entry
    const old = known.get(name)
    if (
      old &&
      isEqual(terms(old), terms(entry)) &&
      !added(old.namespaces, namespaces) &&
      !added(old.hosts, hosts)
    )
      return []
    return `routes of ${someOf(namespaces)} will be able to send ${someOf(hosts)} ${tokens(entry)}${scopes ? ` with scopes ${someOf(scopes)}` : ''}${allowInsecure ? ', also over plain HTTP' : ''}`
  })
}

const isOpen = ({ access }: ResolvedGateway) => access.auth.mode === 'none'

const policyGains: FieldGains<ResolvedGateway> = {
  // The rest of it opens nothing without a route, and is told with the routes.
  access: (was, is) => isOpen(is) && !isOpen(was) && 'every route will be open to everyone, with no token',
  allowedNamespaces(was, is) {
    const namespaces = addedNamespaces(was.allowedNamespaces, is.allowedNamespaces)
    return (
      namespaces &&
      `editors of ${namespaces} will be able to publish routes${isOpen(is) ? ' that need no token' : ''}`
    )
  },
  allowedUpstreams(was, is) {
    const hosts = added(was.allowedUpstreams, is.allowedUpstreams)
    return hosts && `routes will be able to reach ${hosts}`
  },
  trustedUpstreams(was, is) {
    const hosts = added(was.trustedUpstreams, is.trustedUpstreams)
    return hosts && `routes will be able to send callers' bearers to ${hosts}`
  },
  callerHeaders: (was, is) =>
    uniq(was.callerHeaders.map(({ name }) => name)).flatMap((header) => {
      const namespaces = addedNamespaces(
        namespacesFor(was.callerHeaders, header),
        namespacesFor(is.callerHeaders, header),
      )
      return namespaces ? `routes of ${namespaces} will be able to ask for callers' header ${header}` : []
    }),
  credentials(was, is) {
    const known = new Map(was.credentials?.map((credential) => [credential.name, credential]))
    return (is.credentials ?? []).flatMap((credential) => {
      const before = known.get(credential.name)
      return before
        ? uniq(gainsBy(credentialGains, before, credential, undefined))
        : usable(before, credential)
    })
  },
  tokenExchange({ tokenExchange: was }, { tokenExchange: is }) {
    if (!is) return undefined
    const alike = was && isEqual(omit(was, ['audiences']), omit(is, ['audiences']))
    const by = `which client ${is.client.id} gets ${is.tokenUrl ? `at ${maskUrl(is.tokenUrl)}` : 'from the issuer'}`
    return entryGains(
      alike ? was.audiences : [],
      is.audiences,
      ({ name }) => `callers' tokens for audience ${name}, ${by}`,
    )
  },
  authorizationServers: (was, is) =>
    entryGains(
      was.authorizationServers,
      is.authorizationServers,
      ({ issuer }) => `the tokens of accounts that people link at ${maskUrl(issuer)}`,
    ),
  ownAudiences({ ownAudiences: was }, { ownAudiences: is }) {
    const freed = was && is && added([...is.names, ...is.origins], [...was.names, ...was.origins])
    return freed && `routes will be able to give upstreams tokens with audience ${freed}`
  },
  // A route's editor may replace these anyway, so they are told with the routes that have them.
  rateLimits: nothing,
  key: nothing,
  accessPrint: nothing,
}

/** What gateways newly let the editors of routes do, whether or not a route does it yet. */
export function* gatewayGains({ before, after, effect }: Trial): Generator<string> {
  const changed = [...effect.gateways]
    .sort()
    .map((key) => ({ key, was: before.gateway(key).served, is: after.gateway(key).served }))
    .filter(({ was, is }) => was !== is)
  for (const { key, was, is } of changed) {
    if (!is) continue
    // That a new gateway takes routes says the rest, but for the credentials that it hands them.
    const from = { ...(was ?? { ...is, allowedNamespaces: [], credentials: [] }) }
    // Where callers had no tokens, no route could use these.
    if (!was || isOpen(was))
      Object.assign(from, { tokenExchange: undefined, authorizationServers: undefined })
    for (const gain of gainsBy(policyGains, from, is, undefined)) yield `on gateway ${key}, ${gain}`
  }
  const released = changed.length > 0 && added(uniq(gatewayAudiences(after)), uniq(gatewayAudiences(before)))
  if (released) yield `the API will no longer refuse its own tokens for also having audience ${released}`
}
