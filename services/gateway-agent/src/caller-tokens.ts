import { timingSafeEqual } from 'node:crypto'
import type { IncomingMessage, ServerResponse } from 'node:http'
import {
  keyOf,
  limits,
  type RouteConfig,
  type RouteTable,
  shortHash,
  upstreamTokenFault,
  usesCallersAccount,
} from '@toolplane/model'
import { accessTokenType, agentTokenEndpoint, pathsOf } from '@toolplane/proxy-config'
import type { Logger } from '@toolplane/service-kit'
import { maxHeaderSize } from '@toolplane/service-kit/forward'
import getStream from 'get-stream'
import { LRUCache } from 'lru-cache'
import { NoToken, type TokenSource } from './token-sources.ts'

const tryAgain = 'Try again later, and tell an administrator if it lasts.'

const isSame = (one: string, other: string): boolean =>
  timingSafeEqual(Buffer.from(shortHash(one)), Buffer.from(shortHash(other)))

/** The proxy's token endpoint, for routes whose upstream gets a token in the caller's name. The proxy caches its answers. */
export class CallerTokens {
  /** By route and caller's token. The proxy says only that it failed, so the relay finds the cause here. */
  readonly #failures = new LRUCache<string, { at: number; message: string }>({ max: 10_000, ttl: 60_000 })
  readonly #authorization: string

  constructor(
    relayToken: string,
    private readonly source: TokenSource,
    private readonly table: () => RouteTable | undefined,
    private readonly log: Logger,
  ) {
    this.#authorization = `Basic ${btoa(`${agentTokenEndpoint.clientId}:${relayToken}`)}`
  }

  /** Any client can have the proxy send a request here, but none knows the relay's token. */
  isFromProxy = ({ url, headers }: IncomingMessage): boolean =>
    url === agentTokenEndpoint.path && isSame(headers.authorization ?? '', this.#authorization)

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const form = new URLSearchParams(await getStream(request, { maxBuffer: 2 * maxHeaderSize }))
    const [fingerprint, subjectToken] = [form.get('audience'), form.get('subject_token') ?? '']
    const { access, routes = [], ownAudiences } = this.table() ?? {}
    const route = routes.find((one) => one.fingerprint === fingerprint && usesCallersAccount(one))
    if (!route || !access || access.auth.mode === 'none' || !ownAudiences) return void response.writeHead(503)
    try {
      const { token, seconds } = await this.source(route, access.auth.issuer, subjectToken)
      const fault = upstreamTokenFault(ownAudiences, token)
      if (fault) throw new NoToken(`The token ${fault}, so it was not passed on.`)
      const granted = {
        access_token: token,
        token_type: 'Bearer',
        issued_token_type: accessTokenType,
        expires_in: Math.floor(Math.min(seconds ?? Infinity, limits.cachedTokenSeconds)),
      }
      response.writeHead(200, { 'content-type': 'application/json' }).write(JSON.stringify(granted))
    } catch (error) {
      if (!(error instanceof NoToken)) throw error
      // Not the whole cause, which may hold the answer.
      const cause = (error.cause as Error | undefined)?.name
      this.log.warn({ route: keyOf(route), cause }, `no token for an upstream: ${error.message}`)
      this.#failures.set(shortHash(fingerprint + subjectToken), {
        at: performance.now(),
        message: error.message,
      })
      response.writeHead(502)
    }
  }

  /** Why a request that began at `since` failed with this status, if its upstream's token was the cause. */
  explain({ url = '', headers }: IncomingMessage, status: number, since: number): string | undefined {
    const isAt = (route: RouteConfig) =>
      pathsOf(route).some((path) => `${url.split('?')[0]}/`.startsWith(`${path}/`))
    const route = this.table()?.routes.find((one) => usesCallersAccount(one) && isAt(one))
    if (!route) return undefined
    const [key, bearer] = [keyOf(route), headers.authorization?.replace(/^bearer +/i, '')]
    if (!bearer) return status === 500 ? `${key} acts in its caller's name, so sign in first.` : undefined
    const failure = this.#failures.get(shortHash(route.fingerprint + bearer))
    if (failure && failure.at >= since)
      return `There is no token for the server of ${key}. ${failure.message} ${tryAgain}`
    // Passed on, it would have the client sign in to the gateway again and again.
    if (status !== 401) return undefined
    return route.oauth
      ? `The server of ${key} refused the token of your linked account. To link it again, run "toolplane unlink ${key}" and then "toolplane link ${key}", or use the console.`
      : `The server of ${key} refused the token for audience ${route.exchange?.audience}. Tell an administrator.`
  }
}
