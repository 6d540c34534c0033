import { timingSafeEqual } from 'node:crypto'
import { unescape as decode } from 'node:querystring'
import { GatewayTokens, KeysUnavailable } from '@toolplane/identity/gateway-tokens'
import {
  formatSubject,
  isBlocked,
  issuersOf,
  isUrlOfRoute,
  limits,
  linkOf,
  type ResolvedRoute,
  readToken,
  shortHash,
  splitKey,
  upstreamTokenFault,
  type World,
} from '@toolplane/model'
import { gatewayBrokerSecret } from '@toolplane/service-kit'
import { maxHeaderSize } from '@toolplane/service-kit/forward'
import { markDead } from '@toolplane/store/queries/account-tokens'
import { attemptAsync, clamp, memoize } from 'es-toolkit'
import fastify from 'fastify'
import { z } from 'zod'
import { meaningOf } from './account.ts'
import type { Context } from './context.ts'
import { Problem } from './problem.ts'
import type { TokenKeeper } from './token-keeper.ts'

const exchangeForm = z.object({
  grant_type: z.literal('urn:ietf:params:oauth:grant-type:token-exchange'),
  subject_token: z.string(),
  audience: z.string(),
  fingerprint: z.string(),
})

const statuses = { invalid_client: 401, invalid_request: 400, invalid_target: 400, invalid_grant: 400 }

class Refusal extends Error {
  constructor(
    readonly code: keyof typeof statuses,
    message: string,
  ) {
    super(message)
  }
}

const notLinked = () => new Refusal('invalid_grant', 'the caller has no linked account')

/** The gateway that has shown its secret. */
function gatewayOf(rootSecret: string, authorization = ''): string {
  const pair = Buffer.from(/^basic (.+)$/i.exec(authorization)?.[1] ?? '', 'base64').toString()
  const [gateway = '', secret = ''] = pair.split(':').map((part) => decode(part))
  const digest = (text: string) => Buffer.from(shortHash(text))
  if (timingSafeEqual(digest(secret), digest(gatewayBrokerSecret(rootSecret, splitKey(gateway).namespace))))
    return gateway
  throw new Refusal('invalid_client', "that is not the gateway's secret")
}

/** RFC 8693: for its own secret and a caller's token, a gateway gets that caller's token for one of its routes. */
export function tokenEndpoint(context: Context, keeper: TokenKeeper) {
  const { settings, follower, db, log, metrics } = context
  const verifiers = new Map<string, GatewayTokens>()
  const tokensOf = memoize((_gateway: string) => new GatewayTokens({ log, settings }), { cache: verifiers })

  async function identify(world: World, route: ResolvedRoute, token: string): Promise<string> {
    const { key, access } = route.gateway
    const [error, claims] = await attemptAsync(() => tokensOf(key).verify(access, token))
    if (error instanceof KeysUnavailable) throw new Problem('upstream', error.message)
    const caller = claims && readToken(claims, issuersOf(access.auth), isUrlOfRoute(world, route))
    if (!caller || 'problem' in caller || caller.type !== 'user')
      throw new Refusal('invalid_request', "the subject token is not a person's at this gateway")
    return formatSubject(caller)
  }

  async function exchange(gateway: string, body: unknown) {
    const form = exchangeForm.safeParse(body).data
    if (!form) throw new Refusal('invalid_request', 'send a token exchange, with audience and fingerprint')
    // From Postgres, so that no token is given after its link has ended.
    const world = await follower.catchUp()
    const route = world.route(form.audience)?.served
    // The fingerprint covers the upstream that this proxy will send the token to.
    if (route?.gateway.key !== gateway || route.config.fingerprint !== form.fingerprint)
      throw new Refusal('invalid_target', 'the gateway serves no such route now')
    const subject = await identify(world, route, form.subject_token)
    const link = isBlocked(world.objects, subject) ? undefined : linkOf(world, route, subject)
    const held = link?.spec && (await keeper.read({ ...link, id: link.spec.id }))
    // The sealed copy has the last word, since a link can be written without the key.
    if (held?.account.subject !== subject || held.account.binding !== link?.spec?.binding) throw notLinked()

    const samePerson = held.account.meaning === meaningOf(route.gateway, subject)
    if (!samePerson) await markDead(db, held.row)
    const account = samePerson && (await keeper.fresh(held))
    if (!account) throw notLinked()
    const { accessToken, refreshAt = Infinity } = account.tokens
    const fault = upstreamTokenFault(route.gateway.ownAudiences, accessToken)
    if (fault) throw new Problem('set-up', `${account.server.issuer} gave a token that ${fault}`)
    return {
      access_token: accessToken,
      token_type: 'Bearer',
      issued_token_type: 'urn:ietf:params:oauth:token-type:access_token',
      // A refresh may end the old token at once, so no gateway keeps it past that time.
      expires_in: clamp(Math.floor((refreshAt - Date.now()) / 1000), 1, limits.brokeredTokenSeconds),
    }
  }

  const app = fastify({ bodyLimit: maxHeaderSize, requestTimeout: limits.requestSeconds * 1000 })
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('application/x-www-form-urlencoded', { parseAs: 'string' }, (_, body, done) =>
    done(null, Object.fromEntries(new URLSearchParams(String(body)))),
  )
  app.addHook('onClose', async () => {
    for (const tokens of verifiers.values()) tokens.stop()
  })
  app.setErrorHandler((err: Error & { statusCode?: number }, _, reply) => {
    const refusal = err.statusCode ? new Refusal('invalid_request', 'send a form, within the limits') : err
    const refused = refusal instanceof Refusal
    const error = refused ? refusal.code : 'temporarily_unavailable'
    metrics.requests.inc({ outcome: error })
    if (!refused) log.warn({ err }, 'could not give a token')
    const error_description = refused || err instanceof Problem ? refusal.message : undefined
    return reply.code(refused ? statuses[refusal.code] : 503).send({ error, error_description })
  })
  const authenticated = ({ headers }: { headers: { authorization?: string } }) =>
    gatewayOf(settings.TOOLPLANE_BROKER_ROOT_SECRET, headers.authorization)
  // Also before the body is read, so that a stranger cannot make the service hold one.
  app.post(
    '/token',
    { onRequest: async (request) => void authenticated(request) },
    async (request, reply) => {
      const answer = await exchange(authenticated(request), request.body)
      metrics.requests.inc({ outcome: 'ok' })
      return reply.header('cache-control', 'no-store').send(answer)
    },
  )
  return app
}
