import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import type { Cluster } from './cluster.ts'
import type { Call, List, ReadyStatus, Write } from './record.ts'
import { findStore } from './store.ts'

const version = '2026-07-28'

/** One request with no session and no retry. It never throws. */
async function send(
  url: string,
  token: string,
  method: string,
  given: { name?: string; arguments?: object } = {},
) {
  const headers = {
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-protocol-version': version,
    'mcp-method': method,
    ...(given.name && { 'mcp-name': given.name }),
  }
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': version,
    'io.modelcontextprotocol/clientCapabilities': {},
  }
  return new Promise<{ status: number; answer: string }>((resolve, reject) =>
    request(url, { method: 'POST', headers, signal: AbortSignal.timeout(15_000) })
      .on('response', (response) =>
        text(response).then((answer) => resolve({ status: response.statusCode, answer }), reject),
      )
      .on('error', reject)
      .end(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { ...given, _meta } })),
  ).catch((error) => ({ status: 0, answer: error.message }))
}

/** One `tools/call`, which is recorded. Its argument tells the upstream which it is. */
export async function call(cluster: Cluster, { url }, { user, route, tool, toolset = false }): Promise<Call> {
  const token = await cluster.token(user)
  const made: Call = { user, route, tool, toolset, start: Date.now() }
  const params = {
    name: toolset ? `${route}__${tool}` : tool,
    arguments: { call: cluster.record.calls.push(made) - 1 },
  }
  const outcome = await send(toolset ? `${url}/mcp` : `${url}/mcp/${route}`, token, 'tools/call', params)
  return Object.assign(made, outcome, { end: Date.now() })
}

/** One `tools/list` of the gateway's Toolset, which is recorded. */
export async function list(cluster: Cluster, { url }, user: string): Promise<List> {
  const token = await cluster.token(user)
  const start = Date.now()
  const { answer } = await send(`${url}/mcp`, token, 'tools/list')
  const names = Array.from(answer.matchAll(/"name":"([\w-]+?)__(\w+)"/g), ([, route, tool]) => ({
    route,
    tool,
  }))
  // A Block refuses the request, which is as good as an empty list.
  const made = { user, start, end: Date.now(), listed: /"tools":|"blocked"/.test(answer) ? names : undefined }
  cluster.record.lists.push(made)
  return made
}

/** Applies manifests, or deletes one that has no spec. It is recorded, and says whether it was enforced in time. */
export async function write({ record }: Cluster, client, manifests: Write['manifests'], timeout: number) {
  const made: Write = { reason: `write ${record.writes.length}`, manifests, start: Date.now() }
  record.writes.push(made)
  const signal = AbortSignal.timeout((timeout + 3) * 1000)
  const options = { reason: made.reason, wait: 'enforced', timeout, signal, findOutSeconds: 0 }
  const [{ kind, metadata, spec }] = manifests
  try {
    const answer = await (spec
      ? client.apply(manifests, options)
      : client.delete(kind, metadata.name, options))
    made.revision = answer.revision
    record.enforced.push({ revision: answer.revision, at: Date.now() })
    return true
  } catch (error) {
    made.revision = error.problem?.revision
    if ([400, 401, 403, 422, 500].includes(error.status))
      record.crashes.push(`the API answered: ${error.message}`)
    return false
  } finally {
    made.end = Date.now()
  }
}

export const isReady = ({ status }) =>
  status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True')

async function readTuples(cluster: Cluster, route: string): Promise<ReadyStatus['stored']> {
  const from = Date.now()
  const { tuples } = await (await findStore(cluster)).post('read', { tuple_key: { object: `mcp:${route}` } })
  const named = ({ key }) => `${key.user.replace(/#member$|(?<=^config):.*/, '')} ${key.relation}`
  return { tuples: tuples.map(named), from, until: Date.now() }
}

/** The API must refuse an admin's token that a gateway would take too. */
export async function tryGatewayToken({ record }: Cluster, client): Promise<void> {
  const answer = await client.revisions({ signal: AbortSignal.timeout(1000) }).catch(() => {})
  if (answer) record.leaks.push({ what: "the API took a gateway's token", where: '/v1/revisions' })
}

export async function readStatus(cluster: Cluster, client, route: string): Promise<void> {
  const found = await client.get('ToolRoute', route, { signal: AbortSignal.timeout(1000) }).catch(() => {})
  if (!found || !isReady(found)) return
  const seen: ReadyStatus = { route, revision: found.metadata.revision, at: Date.now() }
  cluster.record.ready.push(seen)
  seen.stored = await readTuples(cluster, route).catch(() => undefined)
}
