import type { Bus } from '@toolplane/events'
import type { DecisionRecord } from '@toolplane/model'
import { Counter, Gauge, type Registry } from 'prom-client'
import type { Deadline } from '../decision/deadline.ts'
import type { Message } from '../request/read-message.ts'
import type { Question } from '../toolplane/question.ts'
import type { Refusal } from '../toolplane/refusal-error.ts'
import { Counters } from './counters.ts'
import { Peers } from './peers.ts'
import type { Policy, PolicyOf } from './policies.ts'
import { type Excess, rateLimiter } from './rate-limiter.ts'
import { argumentsOf } from './touched.ts'

/** What a route's traffic policy makes of a call. */
export interface Metered extends Pick<DecisionRecord, 'arguments' | 'awaitsResult'> {
  refusal?: Omit<Refusal, 'decisionId'>
}

/** Gives nothing for a route with no such policy, and for a request that is no call. It does not throw. */
export type Meter = (
  question: Question,
  message: Message,
  allowed: boolean,
  deadline: Deadline,
) => Promise<Metered> | undefined

const callMethods = new Set(['tools/call', 'prompts/get', 'resources/read'])

function refusalOf(
  { limit: { calls, per, tools, by }, waitMs }: Excess,
  { agent }: Question,
): Metered['refusal'] {
  const seconds = Math.ceil(waitMs / 1000)
  const who = by === 'agent' && agent !== undefined ? 'agent' : 'caller'
  return {
    reason: 'rate_limited',
    problem: `The ${who} has reached the limit of ${calls} per ${per} on calls to ${tools ? 'this tool' : 'this route'}.`,
    remedy: `Try again in ${seconds} s.`,
    retryAfter: seconds,
  }
}

function watch(registry: Registry, counters: Counters, peers: Peers): void {
  const gauge = (name: string, help: string, read: () => number) =>
    new Gauge({
      name,
      help,
      registers: [registry],
      collect() {
        this.set(read())
      },
    })
  gauge('toolplane_bridge_rate_peers', 'Other bridges with which it shares rate limits.', () => peers.count)
  gauge('toolplane_bridge_rate_counters', 'Pairs of a rate limit and a caller.', () => counters.size)
  new Counter({
    name: 'toolplane_bridge_rate_counters_forgotten_total',
    help: 'Those that were dropped for room while they still held calls.',
    registers: [registry],
    collect() {
      this.inc(counters.forgotten)
      counters.forgotten = 0
    },
  })
}

interface Options {
  bus: Bus
  registry: Registry
  policyOf: PolicyOf
  deadlineSeconds: number
  onFailure(error: unknown): void
}

export function startTraffic({ bus, registry, policyOf, deadlineSeconds, onFailure }: Options) {
  const counters = new Counters()
  const peers = new Peers(bus, counters, (deadlineSeconds * 1000) / 3)
  const takeCall = rateLimiter(counters, peers)
  watch(registry, counters, peers)

  async function apply(
    policy: Policy | Promise<Policy>,
    ...[question, message, allowed, deadline]: Parameters<Meter>
  ): Promise<Metered> {
    const metered: Metered = {}
    try {
      const { limits, log } = await policy
      if (log?.arguments) metered.arguments = argumentsOf(message, log.arguments)
      if (!allowed) return metered
      const tool = message.kind === 'call' ? message.tool : undefined
      const excess = await takeCall(limits, question, tool, deadline)
      if (excess) metered.refusal = refusalOf(excess, question)
      else if (log?.outcome) metered.awaitsResult = true
    } catch (error) {
      onFailure(error)
      if (allowed) metered.refusal = { reason: 'check_failed' }
    }
    return metered
  }

  const meter: Meter = (question, message, allowed, deadline) => {
    const policy = callMethods.has(message.method) ? policyOf(question.server, deadline) : undefined
    return policy && apply(policy, question, message, allowed, deadline)
  }
  return { meter, stop: () => peers.stop() }
}
