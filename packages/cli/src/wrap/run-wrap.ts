import { isIPv4 } from 'node:net'
import { type ListenerOptions, listen } from '@toolplane/stdio/listener'
import { startProcessPerSession } from '@toolplane/stdio/process-per-session'
import { startSharedProcess } from '@toolplane/stdio/shared-process'
import { Failure } from '../failure.ts'
import { untilAborted } from '../shutdown.ts'
import { warn } from '../terminal/output.ts'

export interface WrapFlags {
  host: string
  port: number
  auth: boolean
  allowOrigin?: string[]
  perSession?: boolean
  maxSessions: number
  idleTimeout: number
  hangTimeout: number
  drainTimeout: number
}

const shortestToken = 16
/** Kubernetes goes on sending to a pod for a moment after it has told it to stop. */
const balancerDelayMs = 5000

const isLoopback = (host: string) =>
  ['localhost', '::1'].includes(host) || (isIPv4(host) && host.startsWith('127.'))
const inUrl = (host: string) => (host.includes(':') ? `[${host}]` : host)

/** Whoever reaches the port has every tool, past all grants. So it is never open to a network by accident. */
function guardOf({ host, auth }: WrapFlags, given?: string): Pick<ListenerOptions, 'token' | 'hostNames'> {
  const token = given?.trim()
  if (token !== undefined) {
    if (!auth) throw new Failure('give TOOLPLANE_WRAP_TOKEN or --no-auth, not both')
    if (token.length >= shortestToken && /^[!-~]+$/.test(token)) return { token }
    throw new Failure(`TOOLPLANE_WRAP_TOKEN must be ${shortestToken} or more ASCII characters, with no space`)
  }
  if (!auth) return {}
  if (isLoopback(host)) return { hostNames: ['localhost', '127.0.0.1', '[::1]', inUrl(host)] }
  throw new Failure([
    `anyone who can reach ${host || 'this address'} could call every tool, past the gateway`,
    "Set TOOLPLANE_WRAP_TOKEN, and make it the route's credential. Or pass --no-auth, if the network admits only the gateway.",
  ])
}

export async function runWrap(words: string[], flags: WrapFlags, shutdown: AbortSignal): Promise<void> {
  const { host, port, allowOrigin: origins = [], maxSessions } = flags
  const { TOOLPLANE_WRAP_TOKEN: token, ...env } = process.env
  const options = {
    command: { words, env, cwd: process.cwd(), showErrors: true },
    report: (message: string) => warn(`wrap: ${message}`),
    hangMs: flags.hangTimeout * 1000,
  }
  const startAdapter = () =>
    flags.perSession
      ? startProcessPerSession({ ...options, maxSessions, idleMs: flags.idleTimeout * 1000 })
      : startSharedProcess(options)
  const listener = await listen({ host, port, origins, ...guardOf(flags, token) }, startAdapter).catch(
    (error) => {
      throw new Failure(`cannot listen on ${inUrl(host)}:${port} (${error.code ?? error.message})`)
    },
  )
  try {
    await Promise.race([listener.started, untilAborted(shutdown)])
  } catch (error) {
    await listener.stop()
    throw error
  }
  if (shutdown.aborted) return listener.stop()
  options.report(`serving ${words[0]} at http://${inUrl(host)}:${listener.port}/mcp`)
  await untilAborted(shutdown)
  options.report('draining')
  await listener.stop({
    delayMs: isLoopback(host) ? 0 : balancerDelayMs,
    timeoutMs: flags.drainTimeout * 1000,
  })
}
