import { type ResolvedRoute, shortHash, type Upstream } from '@toolplane/model'

/** All that a probe depends on. Routes with equal targets share one. */
export interface ProbeTarget {
  upstream: Upstream
  allowedUpstreams: string[]
}

export const targetOf = ({ planned, gateway }: ResolvedRoute): ProbeTarget => ({
  upstream: planned.upstream,
  allowedUpstreams: gateway.allowedUpstreams,
})

export const targetIdOf = (route: ResolvedRoute): string => shortHash(JSON.stringify(targetOf(route)))
