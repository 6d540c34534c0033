import { isIP } from 'node:net'
import type { ProberRequest } from '@toolplane/events/probes'
import { hostOf, limits } from '@toolplane/model'
import { Agent, fetch, type RequestInit as UndiciInit } from 'undici'
import { ProbeRefusal } from './failure.ts'
import { type Token, withToken } from './token.ts'

export interface ProbeTarget extends ProberRequest {
  token?: Token
  /** A chain and its key, as PEM. */
  clientCertificate?: string
}

const excesses = {
  bytes: `the upstream sent over ${limits.probeBytes} bytes`,
  values: `the upstream sent over ${limits.probeValues} values`,
  requests: 'the upstream took too many requests',
}

const [comma, openArray, openObject] = Buffer.from(',[{')

function valuesIn(bytes: Uint8Array): number {
  let count = 0
  for (const byte of bytes) if (byte === comma || byte === openArray || byte === openObject) count++
  return count
}

/** Connects only to the addresses that were checked, so a second lookup cannot give others. */
function pinnedAgent({ upstream, ca, clientCertificate: pair }: ProbeTarget, addresses: string[]): Agent {
  if (addresses.length === 0)
    throw new ProbeRefusal('UpstreamUnreachable', `${hostOf(upstream.url)} has no address`)
  const found = addresses.map((address) => ({ address, family: isIP(address) }))
  return new Agent({
    connect: {
      ca,
      cert: pair,
      key: pair,
      autoSelectFamily: true,
      lookup: (_host, _options, done) => done(null, found),
    },
  })
}

/** One probe's way to its upstream. `ending` is aborted when the upstream has cost too much. */
export function openLink(target: ProbeTarget, addresses: string[], ending: AbortController) {
  const { origin } = new URL(target.upstream.url)
  const dispatcher = pinnedAgent(target, addresses)
  // The client answers each of a server's requests with one of its own, on a new connection.
  const room: Record<keyof typeof excesses, number> = {
    bytes: limits.probeBytes,
    values: limits.probeValues,
    requests: limits.probePages + 20,
  }

  function spend(what: keyof typeof room, amount: number): void {
    room[what] -= amount
    if (room[what] < 0) ending.abort(new ProbeRefusal('UpstreamNotMcp', excesses[what]))
    ending.signal.throwIfAborted()
  }

  /** Counts every answer of the probe together, after any decompression. */
  const counted = () =>
    new TransformStream<Uint8Array, Uint8Array>({
      transform(bytes, stream) {
        spend('bytes', bytes.length)
        spend('values', valuesIn(bytes))
        stream.enqueue(bytes)
      },
    })

  // The proxy follows no redirect and stays on the upstream's origin, so a probe does the same.
  async function send(url: string | URL, init: RequestInit = {}): Promise<Response> {
    if (new URL(url).origin !== origin)
      throw new ProbeRefusal('UpstreamNotMcp', 'the upstream points at another origin')
    const { address, headers } = withToken(new URL(url), new Headers(init.headers), target.token)
    const request = {
      ...(init as UndiciInit),
      headers: [...headers],
      dispatcher,
      redirect: 'manual' as const,
    }
    return (await fetch(address, request)) as unknown as Response
  }

  return {
    signal: ending.signal,
    async fetch(url: string | URL, init?: RequestInit): Promise<Response> {
      spend('requests', 1)
      const { body, status, headers } = await send(url, init)
      return new Response(body?.pipeThrough(counted()), { status, headers: [...headers] })
    },
    /** Works also when the probe has ended. It waits for the answer's first bytes, and reads no more. */
    async sendLast(url: string | URL, init: RequestInit): Promise<void> {
      const reader = (await send(url, init)).body?.getReader()
      await reader?.read()
      await reader?.cancel()
    },
    close: () => dispatcher.destroy(),
  }
}

export type Link = ReturnType<typeof openLink>
