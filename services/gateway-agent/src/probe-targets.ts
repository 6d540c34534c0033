import { setTimeout as sleep } from 'node:timers/promises'
import type { AgentRequest, ProbeAnswer } from '@toolplane/events/probes'
import { type RouteTable, requiredFilesOf } from '@toolplane/model'
import type { ProbeTarget } from '@toolplane/probe'
import { Unusable } from '@toolplane/service-kit/credential-files'
import { readCredential } from './read-credential.ts'

// The request for a new route's tools sets out before the route table that holds the route.
const tableWaitMs = 3000

/** What to probe for a route. The URL and the credentials come from this agent's own route table, never from the request. */
export const probeTargets =
  (directory: string, currentTable: () => RouteTable | undefined) =>
  async (
    { fingerprint, allowedUpstreams }: AgentRequest,
    signal: AbortSignal,
  ): Promise<ProbeTarget | ProbeAnswer> => {
    const find = () => currentTable()?.routes.find((route) => route.fingerprint === fingerprint)
    const deadline = performance.now() + tableWaitMs
    while (!find() && !signal.aborted && performance.now() < deadline) await sleep(50)
    const route = find()
    if (!route)
      return { reason: 'ProberUnavailable', message: "the gateway's agent does not have this route yet" }

    const target: ProbeTarget = { upstream: route.upstream, allowedUpstreams }
    for (const required of requiredFilesOf(route)) {
      try {
        const value = await readCredential(directory, required)
        if (required.type === 'token') target.token = route.credential && { ...route.credential, value }
        else target[required.type] = value
      } catch (error) {
        if (!(error instanceof Unusable)) throw error
        return { reason: 'CredentialUnusable', message: `${required.id}: ${error.message}` }
      }
    }
    return target
  }
