import { text as readText } from 'node:stream/consumers'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { gatewayHeader, limits } from '@toolplane/model'
import { toolsetServer } from '@toolplane/toolset-server'
import { createParser } from 'eventsource-parser'
import { onTestFinished } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { connectMcp, openRawSession, postMcp } from '../support/mcp-client.ts'
import { allowUpstream } from '../support/resolver.ts'
import type { Stack } from '../support/stack.ts'

export const text = (value: string) => ({ content: [{ type: 'text', text: value }] })

export const textOf = (result) => result.content[0].text

export const modernOnly = { versionNegotiation: { mode: { pin: '2026-07-28' } } }

export const defaultUrl = (stack: Stack) => `${stack.endpoints.gateway}/mcp`

/** A route that these subjects may use whole, once its catalog is there. */
export async function addRoute(stack: Stack, name: string, url: string, subjects: string[], spec = {}) {
  await stack.apply(route(name, url), grant(name, name, subjects, spec))
  await eventually(async () => (await stack.get('ToolRoute', name)).status.tools?.length > 0)
  await stack.apply(route(name, url))
}

/** A server that is written out by hand, for what no SDK would send. `results` gives each method's result as text. */
export async function startPlainServer(stack: Stack, results: Record<string, (body: string) => unknown>) {
  const answers = {
    initialize: () =>
      '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"plain","version":"1"}}',
    ...results,
  }
  const server = await serveHttp(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end()
    const body = await readText(request)
    const { id, method } = JSON.parse(body)
    if (id === undefined) return response.writeHead(202).end()
    const answer = answers[method]
      ? `"result":${await answers[method](body)}`
      : '"error":{"code":-32601,"message":"no"}'
    response.writeHead(200, { 'content-type': 'application/json' })
    response.end(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},${answer}}`)
  })
  allowUpstream(stack.keep(server).port)
  return `${server.url}/mcp`
}

/** The official client, on the gateway's own Toolset unless `url` says otherwise. */
export async function connect(stack: Stack, subject: string, { url = defaultUrl(stack), ...options } = {}) {
  const client = await connectMcp(url, { token: await stack.token(subject) }, options)
  stack.keep({ stop: () => client.close() })
  return client
}

/** A session by hand, which may be used at any replica's address. */
export async function rawSession(stack: Stack, subject: string, url = defaultUrl(stack)) {
  const token = await stack.token(subject)
  const { id, post } = await openRawSession(url, { token })
  const headers = { authorization: `Bearer ${token}`, 'mcp-session-id': id }
  return {
    id,
    token,
    post,
    credentials: { headers },
    end: (at = url) => fetch(at, { method: 'DELETE', headers }),
  }
}

/** Another toolset-server behind the same proxy. The test then plays the load balancer, with `headers`. */
export async function replicaSettings(stack: Stack) {
  const address = `${loopback}:${await freePort()}`
  const environment = {
    TOOLPLANE_TOOLSET_BIND: address,
    TOOLPLANE_GATEWAY_URLS: JSON.stringify({ [defaultGatewayKey]: stack.endpoints.gateway }),
  }
  return { environment, url: `http://${address}/mcp`, headers: { [gatewayHeader]: defaultGatewayKey } }
}

export async function addReplica(stack: Stack, more = {}) {
  const { environment, url, headers } = await replicaSettings(stack)
  const service = await stack.addService(toolsetServer, { ...environment, ...more })
  await eventually(() => service.running.leased())
  return { service, url, headers }
}

/** Until the test ends. */
export function lower(lowered: object) {
  const before = { ...limits }
  Object.assign(limits, lowered)
  onTestFinished(() => void Object.assign(limits, before))
}

/** Another replica, which reads these limits as it starts. */
export function replicaWith(stack: Stack, lowered: object) {
  lower(lowered)
  return addReplica(stack)
}

/** Posts at a replica in a session that was opened anywhere. */
export const postAt = (replica, { credentials }, body) =>
  postMcp(replica.url, body, { headers: { ...replica.headers, ...credentials.headers } })

/** A GET, or a POST of `body`, whose messages gather in `messages` as they come. */
export async function openStream(url: string, { headers }, body?: object) {
  const ending = new AbortController()
  const response = await fetch(url, {
    method: body ? 'POST' : 'GET',
    headers: {
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
      ...headers,
    },
    body: body && JSON.stringify(body),
    signal: ending.signal,
  })
  const messages = []
  const parser = createParser({ onEvent: ({ data }) => messages.push(JSON.parse(data)) })
  const ended = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (chunk) => parser.feed(chunk) }))
    .catch(() => {})
  return { status: response.status, messages, ended, stop: () => ending.abort() }
}
