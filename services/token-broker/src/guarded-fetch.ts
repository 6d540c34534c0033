import { isIP } from 'node:net'
import { hostOf, isHttpsOrLoopback, limits, refusedAddress } from '@toolplane/model'
import type { Resolver } from '@toolplane/service-kit'
import getStream, { MaxBufferError } from 'get-stream'
import pTimeout from 'p-timeout'
import { Agent, fetch, type RequestInit as UndiciInit } from 'undici'
import { Problem } from './problem.ts'

export function requireHttps(address: string | URL): URL {
  const url = new URL(address)
  if (isHttpsOrLoopback(url.href)) return url
  throw new Problem('set-up', `the authorization server must use https, which ${url.origin} does not`)
}

function whyFailed(error: unknown, signal: AbortSignal): string {
  if (signal.aborted) return `gave no answer in time`
  if (error instanceof MaxBufferError) return `sent over ${limits.authorizationServerBytes} bytes`
  const { code, cause } = error as { code?: string; cause?: { code?: string } }
  return `cannot be reached (${cause?.code ?? code ?? 'no answer'})`
}

/** A fetch within a gateway's address rules, with limits on time and size. It follows no redirect. */
export const guardedFetch =
  (resolve: Resolver, allowedUpstreams: string[], seconds: number = limits.authorizationServerSeconds) =>
  async (address: string | URL, init: object = {}): Promise<Response> => {
    const url = requireHttps(address)
    const host = hostOf(url.href)
    const signal = AbortSignal.timeout(seconds * 1000)
    let dispatcher: Agent | undefined
    try {
      const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80))
      const addresses = await pTimeout(resolve(host, port), { milliseconds: Infinity, signal })
      if (refusedAddress(allowedUpstreams, host, [host, ...addresses]))
        throw new Problem('set-up', `${host} is a local address, which allowedUpstreams does not list`)
      // Only the addresses that were checked, so a second lookup cannot give others.
      const found = addresses.map((one) => ({ address: one, family: isIP(one) }))
      dispatcher = new Agent({
        connect: { autoSelectFamily: true, lookup: (_host, _options, done) => done(null, found) },
      })
      const { headers, ...request } = init as RequestInit
      const answer = await fetch(url, {
        ...(request as UndiciInit),
        headers: [...new Headers(headers)],
        dispatcher,
        signal,
        redirect: 'manual',
      })
      const body =
        answer.body && (await getStream(answer.body, { maxBuffer: limits.authorizationServerBytes }))
      const type = { 'content-type': answer.headers.get('content-type') ?? '' }
      return new Response(body || null, { status: answer.status, headers: type })
    } catch (error) {
      throw error instanceof Problem
        ? error
        : new Problem('upstream', `${url.host} ${whyFailed(error, signal)}`)
    } finally {
      await dispatcher?.destroy()
    }
  }
