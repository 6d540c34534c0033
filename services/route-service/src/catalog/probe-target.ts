import { type ResolvedRoute, shortHash, type Upstream } from '@toolplane/model'

/** All that a probe depends on. Routes with equal targets share one. */
export interface ProbeTarget {
  upstream: Upstream
  allowedUpstreams: string[]
  /** A private CA, as PEM. */
  ca?: string
  /** TLS takes files that only the gateway has. */
  gatewayOnly?: true
}

export const targetOf = ({ planned, gateway }: ResolvedRoute): ProbeTarget => ({
  upstream: planned.upstream,
  allowedUpstreams: gateway.allowedUpstreams,
  ca: planned.tls?.ca,
  gatewayOnly: planned.tls?.caCredential || planned.tls?.clientCertificate ? true : undefined,
})

export const targetIdOf = (route: ResolvedRoute): string => shortHash(JSON.stringify(targetOf(route)))
