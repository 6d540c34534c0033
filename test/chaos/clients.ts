import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import type { Cluster } from './cluster.ts'
import type { Call, ReadyStatus, Write } from './record.ts'
import { findStore } from './store.ts'

const version = '2026-07-28'

/** One `tools/call` with no session and no retry. It is recorded, and never throws. */
export async function call(cluster: Cluster, gateway: { url: string }, { user, route, tool }): Promise<Call> {
  const headers = {
    authorization: `Bearer ${await cluster.token(user)}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-protocol-version': version,
    'mcp-method': 'tools/call',
    'mcp-name': tool,
  }
  const made: Call = { user, route, tool, start: Date.now() }
  const id = cluster.record.calls.push(made) - 1
  const params = { name: tool, arguments: {}, _meta: { 'io.modelcontextprotocol/protocolVersion': version } }
  const outcome = await new Promise<object>((resolve, reject) =>
    request(`${gateway.url}/mcp/${route}`, { method: 'POST', headers, signal: AbortSignal.timeout(15_000) })
      .on('response', (response) =>
        text(response).then((answer) => resolve({ status: response.statusCode, answer }), reject),
      )
      .on('error', reject)
      .end(JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params })),
  ).catch((error) => ({ status: 0, answer: error.message }))
  return Object.assign(made, outcome, { end: Date.now() })
}

/** Applies manifests, or deletes one that has no spec. It is recorded, and says whether it was enforced in time. */
export async function write({ record }: Cluster, client, manifests: Write['manifests'], timeout: number) {
  const made: Write = { reason: `write ${record.writes.length}`, manifests, start: Date.now() }
  record.writes.push(made)
  const signal = AbortSignal.timeout((timeout + 3) * 1000)
  const options = { reason: made.reason, wait: 'enforced', timeout, signal }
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
