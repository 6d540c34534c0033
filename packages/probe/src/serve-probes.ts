import { setMaxListeners } from 'node:events'
import type { Bus } from '@toolplane/events'
import { type LongChannel, replyAtLength } from '@toolplane/events/long-replies'
import type { ProbeAnswer } from '@toolplane/events/probes'
import type { Resolver } from '@toolplane/service-kit'
import type { ProbeTarget } from './link.ts'

export type { ProbeTarget }

const interrupted: ProbeAnswer = {
  reason: 'ProberUnavailable',
  message: 'the service that was asked has stopped',
}

/** Answers the route service's requests. `targetOf` gives what to dial, or the answer when nothing can be. */
export function serveProbes<Request>(
  { bus, resolve }: { bus: Bus; resolve: Resolver },
  channel: LongChannel<Request>,
  targetOf: (request: Request, signal: AbortSignal) => Promise<ProbeTarget | ProbeAnswer>,
): { stop(): Promise<void> } {
  const stopping = new AbortController()
  const { signal } = stopping
  setMaxListeners(0, signal)
  const running = new Set<Promise<string>>()

  async function answer(request: Request): Promise<string> {
    const target = await targetOf(request, signal)
    // Loaded late, since a gateway with no credentials has no use for an MCP client.
    const { probe } = await import('./probe.ts')
    const outcome = 'reason' in target ? target : await probe(target, resolve, signal)
    return JSON.stringify(signal.aborted ? interrupted : outcome)
  }

  const unsubscribe = replyAtLength(bus, channel, (request) => {
    const answering = answer(request).finally(() => running.delete(answering))
    running.add(answering)
    return answering
  })
  return {
    async stop() {
      unsubscribe()
      stopping.abort()
      await Promise.allSettled(running)
    },
  }
}
