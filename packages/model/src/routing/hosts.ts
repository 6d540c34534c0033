import ipaddr from 'ipaddr.js'
import { compileGlob } from '../glob.ts'

/** Without IPv6 brackets or the dot that ends an absolute name. */
export const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$|\.+$/g, '')

export const clusterLocalHosts = ['*.svc.cluster.local', '*.svc']
export const servicesIn = (namespace: string): string[] => [
  `*.${namespace}.svc.cluster.local`,
  `*.${namespace}.svc`,
]
export const loopbackHosts = ['localhost', '127.0.0.0/8', '::1']

type Address = ipaddr.IPv4 | ipaddr.IPv6

// ipaddr.js refuses a name by throwing inside, which costs more than all the rest of resolving a route.
const addressOf = (host: string): Address | undefined =>
  /^\d|:/.test(host) && ipaddr.isValid(host) ? ipaddr.process(host) : undefined

/** A glob matches names only, and an address or range matches addresses only. */
function compilePattern(pattern: string): (host: string, address?: Address) => boolean {
  const exact = addressOf(pattern)?.toString()
  if (exact) return (_, address) => address?.toString() === exact
  if (ipaddr.isValidCIDR(pattern)) {
    const range = ipaddr.parseCIDR(pattern)
    return (_, address) => address?.kind() === range[0].kind() && address.match(range)
  }
  const matches = compileGlob(pattern)
  return (host, address) => !address && matches(host)
}

const compiled = new WeakMap<readonly string[], ReturnType<typeof compilePattern>[]>()

export function hostListed(patterns: readonly string[], host: string): boolean {
  const matchers = compiled.get(patterns) ?? patterns.map(compilePattern)
  compiled.set(patterns, matchers)
  const address = addressOf(host)
  return matchers.some((matches) => matches(host, address))
}

// Cloud metadata services that lie outside the link-local range.
const metadataHosts = ['metadata.google.internal', 'metadata', 'fd00:ec2::254', '100.100.100.200']
const localHosts = ['localhost', '*.localhost', 'localhost.localdomain', ...metadataHosts]

/** Whether a host reaches the proxy's own machine or its metadata service. */
const isLocalHost = (host: string): boolean =>
  hostListed(localHosts, host) ||
  ['loopback', 'linkLocal', 'unspecified'].includes(addressOf(host)?.range() ?? '')

/** Judges a name or a resolved address against a gateway's `allowedUpstreams`. */
export const hostAllowed = (allowedUpstreams: readonly string[], host: string): boolean =>
  !isLocalHost(host) || hostListed(allowedUpstreams, host)

/** The first of a name's addresses that a gateway may not dial. Listing the name allows them all. */
export const refusedAddress = (
  allowedUpstreams: readonly string[],
  host: string,
  addresses: string[],
): string | undefined =>
  hostListed(allowedUpstreams, host)
    ? undefined
    : addresses.find((address) => !hostAllowed(allowedUpstreams, address))

/** What OAuth asks of an authorization server's addresses. */
export const isHttpsOrLoopback = (url: string): boolean =>
  url.startsWith('https:') || (url.startsWith('http:') && hostListed(loopbackHosts, hostOf(url)))
