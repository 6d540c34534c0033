import { randomUUID } from 'node:crypto'
import { startAuthorization } from '@modelcontextprotocol/client'
import { beginLinkChannel, finishLinkChannel, type LinkRefusal } from '@toolplane/events/links'
import {
  callbackNameOf,
  consoleUrlOf,
  limits,
  linkBinding,
  linkRef,
  oauthClientOf,
  upstreamTokenFault,
} from '@toolplane/model'
import { beginAttempt, holdTokens, takeAttempt } from '@toolplane/store/queries/account-tokens'
import { z } from 'zod'
import { type Account, type Attempt, meaningOf } from './account.ts'
import { asking, redeemCode, revokeTokens } from './authorization-server.ts'
import { clientChooser } from './clients.ts'
import type { Context } from './context.ts'
import { findServer } from './find-server.ts'
import { errorCodeIn, Problem } from './problem.ts'

type Begin = z.infer<typeof beginLinkChannel.schema>
type Finish = z.infer<typeof finishLinkChannel.schema>

async function begin(context: Context, clientFor: ReturnType<typeof clientChooser>, request: Begin) {
  const world = await context.follower.catchUp()
  const route = world.route(request.route)?.served
  const binding = route && linkBinding(world, route)
  const consoleUrl = consoleUrlOf(world.objects)
  if (!route?.config.oauth || !binding || !consoleUrl)
    throw new Problem('request', `${request.route} takes no linked accounts`)

  const { server, resource, scope } = await findServer(context, route, route.config.oauth)
  const description = oauthClientOf(consoleUrl, callbackNameOf(server.issuer))
  const client = await clientFor({ route, server, description, scope })
  const [redirectUri] = description.redirect_uris
  const id = randomUUID()
  const { authorizationUrl, codeVerifier } = await asking(server.issuer, 'offer the code flow', () =>
    startAuthorization(server.issuer, {
      metadata: server,
      clientInformation: client,
      redirectUrl: redirectUri,
      scope,
      state: id,
      resource,
    }),
  )
  const attempt: Attempt = {
    subject: request.subject,
    meaning: meaningOf(route.gateway, request.subject),
    route: route.key,
    binding,
    gateway: route.gateway.key,
    allowedUpstreams: route.gateway.allowedUpstreams,
    server,
    client,
    resource,
    redirectUri,
    codeVerifier,
  }
  const { namespace, name } = linkRef(route.key, request.subject)
  await beginAttempt(context.db, { id, namespace, name, ...(await context.keyring.seal(id, attempt)) })
  return { authorizationUrl: authorizationUrl.href }
}

async function finish(context: Context, { subject, callbackUrl }: Finish) {
  const { db, keyring, follower } = context
  const { origin, pathname, searchParams: answer } = new URL(callbackUrl)
  const state = z.uuid().safeParse(answer.get('state')).data
  // Taken whoever asks, so that a code that has reached the wrong person is of use to no one.
  const row = state && (await takeAttempt(db, state, limits.linkAttemptSeconds))
  if (!row) throw new Problem('request', 'this attempt to link has run out, or is over; start again')
  const attempt = await keyring.open<Attempt>(row)
  const { codeVerifier: _, redirectUri, ...terms } = attempt
  if (terms.subject !== subject)
    throw new Problem('person', 'someone else began this attempt to link, so nothing was linked')
  if (origin + pathname !== redirectUri)
    throw new Problem('request', 'the answer came from another authorization server than was asked')
  if (!answer.has('code')) {
    const why = errorCodeIn(answer.get('error')) ?? 'it gave no code'
    throw new Problem('request', `${terms.server.issuer} did not allow the link (${why})`)
  }
  const world = await follower.catchUp()
  const route = world.route(terms.route)?.served
  if (!route || linkBinding(world, route) !== terms.binding)
    throw new Problem('request', `${terms.route} has changed meanwhile; start again`)

  const account: Account = { ...terms, tokens: await redeemCode(context, attempt, answer) }
  // The state has been in a browser's address bar, and this one goes into history.
  const id = randomUUID()
  try {
    const fault = upstreamTokenFault(route.gateway.ownAudiences, account.tokens.accessToken)
    if (fault) throw new Problem('set-up', `${terms.server.issuer} gave a token that ${fault}`)
    await holdTokens(db, {
      id,
      namespace: row.namespace,
      name: row.name,
      ...(await keyring.seal(id, account)),
    })
  } catch (error) {
    await revokeTokens(context, account).catch(() => {})
    throw error
  }
  return { id, route: terms.route, binding: terms.binding, authorizationServer: terms.server.issuer }
}

/** Answers the route service, which has checked who is asking. */
export function serveLinking(context: Context): { stop(): Promise<unknown> } {
  const { bus, log, metrics } = context
  const clientFor = clientChooser(context)
  const running = new Set<Promise<unknown>>()

  function answer<Answer>(step: string, work: Promise<Answer>): Promise<Answer | LinkRefusal> {
    const answering = work
      .then(
        (done) => {
          metrics.links.inc({ step, outcome: 'ok' })
          return done
        },
        (err): LinkRefusal => {
          metrics.links.inc({ step, outcome: 'failed' })
          log.warn({ err }, `could not ${step} a link`)
          if (err instanceof Problem) return { fault: err.fault, problem: err.message }
          return { fault: 'upstream', problem: 'the token broker failed; its log has the cause' }
        },
      )
      .finally(() => running.delete(answering))
    running.add(answering)
    return answering
  }

  const subscriptions = [
    bus.subscribe(beginLinkChannel, (request) => answer('begin', begin(context, clientFor, request)), 'any'),
    bus.subscribe(finishLinkChannel, (request) => answer('finish', finish(context, request)), 'any'),
  ]
  return {
    stop() {
      for (const unsubscribe of subscriptions) unsubscribe()
      return Promise.all(running)
    },
  }
}
