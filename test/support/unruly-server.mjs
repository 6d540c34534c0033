// A stdio MCP server with a tool for each way to misbehave.
import { spawn } from 'node:child_process'
import { closeSync, existsSync } from 'node:fs'
import { createInterface } from 'node:readline'

if (existsSync(process.env.FAIL_WHILE ?? '')) process.exit(7)

const write = (text) => new Promise((resolve) => process.stdout.write(text, resolve))
const send = (message) => write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
const text = (value) => ({ content: [{ type: 'text', text: String(value) }] })
const never = new Promise(() => {})
const waiting = new Map()
const replies = new Map()
const notes = []
let roots

const ask = (method, params) =>
  new Promise((resolve) => {
    const id = `asked-${replies.size}`
    replies.set(id, resolve)
    send({ id, method, params })
  })

const tools = {
  pid: () => process.pid,
  env: ({ name }) => process.env[name],
  large: ({ bytes }) => 'x'.repeat(bytes),
  junk: () =>
    write('Listening...\n{not json}\n[1]\nnull\n\n{"level":30}\nno line break').then(() => 'after junk'),
  nan: (_, id) => write(`{"jsonrpc":"2.0","id":${id},"result":{"value":NaN}}\n`).then(() => never),
  crash: () => process.exit(3),
  close_output: () => closeSync(1) ?? never,
  block: ({ ms }) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  complain: ({ bytes }) => new Promise((resolve) => process.stderr.write('e'.repeat(bytes), resolve)),
  helper: () => spawn('sleep', ['600'], { stdio: 'ignore' }).pid,
  wait({ note }, id, progressToken) {
    if (note) notes.push({ progressToken, progress: 1, message: note })
    return new Promise((resolve) => waiting.set(id, resolve))
  },
  report: () =>
    Promise.all(notes.splice(0).map((params) => send({ method: 'notifications/progress', params }))),
  waiting: () => waiting.size,
  release() {
    for (const resolve of waiting.values()) resolve('released')
    waiting.clear()
  },
  async flood({ count }, _, progressToken) {
    const message = 'f'.repeat(50_000)
    for (let progress = 0; progress < count; progress++)
      await send({ method: 'notifications/progress', params: { progressToken, progress, message } })
    process.env.FLOODED = 'yes'
  },
  async ask({ method, params }) {
    const { result, error } = await ask(method, params)
    return JSON.stringify(result ?? error.code)
  },
  announce: () => send({ method: 'notifications/tools/list_changed' }),
  roots: async () => JSON.stringify((await roots).result),
}

let capabilities
const methods = {
  initialize(params) {
    capabilities = params.capabilities
    const serverInfo = { name: 'unruly', version: '1' }
    return {
      protocolVersion: params.protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo,
    }
  },
  'notifications/initialized'() {
    if (!capabilities.roots) return
    roots = ask('roots/list')
    write('asked for roots\n')
  },
  'notifications/cancelled': ({ requestId }) => waiting.delete(requestId),
  ping: () => ({}),
  'tasks/list': () => ({ tasks: [] }),
  'tools/list': () => ({
    tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: 'object' } })),
  }),
  'tools/call': async ({ name, arguments: given = {}, _meta }, id) =>
    text(await tools[name](given, id, _meta?.progressToken)),
}

console.error('unruly is up')
createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params, ...reply } = JSON.parse(line)
  if (!method) return replies.get(id)(reply)
  const result = await methods[method]?.(params, id)
  if (id !== undefined) send(result ? { result, id } : { id, error: { code: -32601, message: 'unknown' } })
})
