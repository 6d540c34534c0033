import ipaddr from 'ipaddr.js'
import { compileGlob } from '../glob.ts'

/** Without IPv6 brackets or the dot that ends an absolute name. */
export const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$|\.+$/g, '')

export const clusterLocalHosts = ['*.svc.cluster.local', '*.svc']
export const loopbackHosts = ['localhost', '127.0.0.0/8', '::1']

/** A glob matches names only, and an address or range matches addresses only. */
export function hostListed(patterns: readonly string[], host: string): boolean {
  const address = ipaddr.isValid(host) ? ipaddr.process(host) : undefined
  return patterns.some((pattern) => {
    if (ipaddr.isValid(pattern)) return address?.toString() === ipaddr.process(pattern).toString()
    if (!ipaddr.isValidCIDR(pattern)) return !address && compileGlob(pattern)(host)
    const range = ipaddr.parseCIDR(pattern)
    return address?.kind() === range[0].kind() && address.match(range)
  })
}

// Cloud metadata services that lie outside the link-local range.
const metadataHosts = ['metadata.google.internal', 'metadata', 'fd00:ec2::254', '100.100.100.200']

/** Whether a host reaches the proxy's own machine or its metadata service. */
function isLocalHost(host: string): boolean {
  if (hostListed(['localhost', '*.localhost', 'localhost.localdomain', ...metadataHosts], host)) return true
  return (
    ipaddr.isValid(host) && ['loopback', 'linkLocal', 'unspecified'].includes(ipaddr.process(host).range())
  )
}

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
