import ipaddr from 'ipaddr.js'
import { parse } from 'tldts'
import { hostAllowed, hostListed, hostOf } from './hosts.ts'

/** Among the namespaces that a URL may reach: any of them. */
export const anyNamespace = ''

/** The gateway that would dial a URL. */
export interface Dialler {
  namespace: string
  allowedUpstreams: string[]
}

// Other endings, such as `dev`, `prod` and `qa`, are common names of namespaces too.
const neverNamespaces = ['com', 'net', 'org']

/** A pod's resolver tries `service.namespace` in the cluster first, and longer forms such as `port.tcp.service.namespace`. */
function completedIn(url: string, labels: string[]): string[] {
  const { protocol, hostname } = new URL(url)
  const last = labels.at(-1) ?? ''
  if (hostname.endsWith('.') || neverNamespaces.includes(last)) return []
  // No Service can show a public authority's certificate for a public name.
  return protocol === 'https:' && parse(hostname).isIcann ? [] : [last]
}

/**
 * The namespaces whose servers a URL may reach from a gateway's pod. Only its spelling is judged, so a refusal
 * does not tell which namespaces exist. Without a dialler it holds for every gateway.
 */
export function namespacesReached(url: string, dialler?: Dialler): string[] {
  const host = hostOf(url)
  const labels = host.split('.')
  const before = (word: string) => labels.filter((_, index) => index > 0 && labels[index + 1] === word)
  // `10-0-0-1.NAMESPACE.pod` resolves to that address, whichever namespace has it.
  const spelledOut = [...before('svc'), ...before('pod').map(() => anyNamespace)]
  if (spelledOut.length > 0) return spelledOut
  // The proxy's own machine is in no namespace, and is served only where a gateway lists it.
  if (!hostAllowed([], host) || hostListed(dialler?.allowedUpstreams ?? [], host)) return []
  if (ipaddr.isValid(host)) return ipaddr.process(host).range() === 'unicast' ? [] : [anyNamespace]
  return labels.length === 1 ? [dialler?.namespace ?? anyNamespace] : completedIn(url, labels)
}
