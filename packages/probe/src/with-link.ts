import { notAllowed, type ProbeAnswer } from '@toolplane/events/probes'
import { hostOf, limits, refusedAddress } from '@toolplane/model'
import type { Resolver } from '@toolplane/service-kit'
import pTimeout from 'p-timeout'
import { describeFailure } from './failure.ts'
import { type Link, openLink, type ProbeTarget } from './link.ts'
import { lookUp } from './look-up.ts'

/** Asks an upstream something, within the gateway's address rules and a probe's limits. It does not throw. */
export async function withLink<Answer>(
  target: ProbeTarget,
  resolve: Resolver,
  stop: AbortSignal,
  use: (link: Link) => Promise<Answer>,
): Promise<Answer | ProbeAnswer> {
  const { url } = target.upstream
  const ending = new AbortController()
  const end = () => ending.abort()
  const timer = setTimeout(end, limits.probeSeconds * 1000)
  stop.addEventListener('abort', end)
  let link: Link | undefined
  try {
    stop.throwIfAborted()
    const addresses = await pTimeout(lookUp(url, resolve), { milliseconds: Infinity, signal: ending.signal })
    const refused = refusedAddress(target.allowedUpstreams, hostOf(url), addresses)
    if (refused) return notAllowed(url, refused)
    link = openLink(target, addresses, ending)
    return await use(link)
  } catch (error) {
    return describeFailure({ error }, target.token)
  } finally {
    clearTimeout(timer)
    stop.removeEventListener('abort', end)
    await link?.close()
  }
}
