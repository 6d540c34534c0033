import { randomUUID } from 'node:crypto'
import { status } from '@grpc/grpc-js'
import type { CheckedStore, Checker } from '@toolplane/fga/checker'
import { checksOf, firstUnmet } from '@toolplane/fga/requirements'
import type { CheckRequest, CheckResponse } from '@toolplane/gateway-protocol'
import { contextVerifier } from '@toolplane/identity/agent-context'
import { agentContextHeader, agentSignatureHeader } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { Deadline } from '../decision/deadline.ts'
import type { DecisionMetrics } from '../decision/metrics.ts'
import type { StoreFinder } from '../decision/store-finder.ts'
import { readMessage } from '../request/read-message.ts'
import type { Audit, Finding } from './audit.ts'
import { type Identity, identityReader } from './identity.ts'
import type { CaipeSettings } from './settings.ts'
import { type Refusal, refusals, stepsFor } from './steps.ts'

export interface CaipeOptions {
  settings: CaipeSettings
  checker: Checker
  stores: StoreFinder<CheckedStore>
  audit: Audit
  metrics: DecisionMetrics
  log: Logger
}

interface Outcome extends Finding {
  code: Refusal | 'OK' | 'OK_BYPASS'
  /** The steps on the way that have an event of their own. Absent when no step was tried. */
  passed?: Finding[]
}

const statusCodes: Partial<Record<Refusal, number>> = {
  DENY_NO_TOKEN: status.UNAUTHENTICATED,
  DENY_PDP_UNAVAILABLE: status.UNAVAILABLE,
}

// An upstream that received these could replay the context.
const contextHeaders = [agentContextHeader, agentSignatureHeader]

function respond({ headers }: CheckRequest, { code }: Outcome): CheckResponse {
  if (code === 'OK' || code === 'OK_BYPASS')
    return { code: status.OK, headersToRemove: contextHeaders.filter((name) => name in headers) }
  const message = refusals[code]
  return {
    code: statusCodes[code] ?? status.PERMISSION_DENIED,
    message,
    denied: { status: 403, headers: {}, body: message },
  }
}

export function caipeChecker({ settings, checker, stores, audit, metrics, log }: CaipeOptions) {
  const { OPENFGA_RELATION: relation, OPENFGA_OBJECT: object } = settings
  const readIdentity = identityReader(settings, log)
  const verify = contextVerifier(settings)

  async function judge(
    request: CheckRequest,
    identity: Identity | undefined,
    deadline: Deadline,
  ): Promise<Outcome> {
    if (!identity) return { code: 'DENY_NO_TOKEN', about: { relation, object } }
    const { sub, principal } = identity
    if (settings.OPENFGA_BYPASS_SUBS.includes(sub)) {
      return { code: 'OK_BYPASS', about: { user: `user:${sub}`, relation, object } }
    }
    const base = checksOf(principal)(relation, object)
    const steps = stepsFor(settings, {
      principal,
      base,
      path: request.path,
      message: readMessage(request),
      readContext: verify && (() => verify(request.headers, [sub], Date.now())),
    })
    try {
      const [unmet] = await firstUnmet([steps], {
        ask: (checks) =>
          deadline.within(async () => {
            const store = await stores.find()
            return store ? checker.check(store, checks, Date.now()) : checks.map(() => false)
          }),
      })
      const passed = steps
        .slice(0, unmet && steps.indexOf(unmet))
        .flatMap(({ passed: code, about }) => (code ? { code, about } : []))
      return { code: unmet?.reason ?? 'OK', about: unmet?.about ?? base, passed }
    } catch (error) {
      metrics.failed(error)
      return { code: 'DENY_PDP_UNAVAILABLE', about: base, passed: [] }
    }
  }

  return async (request: CheckRequest): Promise<CheckResponse> => {
    const deadline = new Deadline(settings.TOOLPLANE_DECISION_DEADLINE_SECONDS)
    const identity = await readIdentity(request, deadline)
    const outcome = await judge(request, identity, deadline)
    const response = respond(request, outcome)
    const { elapsedMs } = deadline
    metrics.decided(response.code === status.OK, outcome.code, elapsedMs)
    audit.record(
      {
        sub: identity?.sub,
        correlationId: request.id || randomUUID(),
        durationMs: outcome.passed && elapsedMs,
      },
      [...(outcome.passed ?? []), outcome],
    )
    return response
  }
}
