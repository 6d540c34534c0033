import { once } from 'node:events'
import { Agent, type IncomingMessage, request } from 'node:http'
import { text } from 'node:stream/consumers'

const agent = new Agent({ keepAlive: true })

const hello = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'bench', version: '1' } }

/** As little of a client as will do, so that the driver is not most of what is measured. */
export async function openSession(url: string, credentials: Record<string, string>) {
  const headers: Record<string, string> = {
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    ...credentials,
  }

  async function send(method: string, message?: object): Promise<IncomingMessage> {
    const body = message && JSON.stringify({ jsonrpc: '2.0', ...message })
    const [answer] = await once(request(url, { method, headers, agent }).end(body), 'response')
    if (answer.statusCode >= 300)
      throw new Error(`${url} answered ${answer.statusCode}: ${await text(answer)}`)
    return answer
  }

  const opened = await send('POST', { id: 0, method: 'initialize', params: hello })
  await text(opened)
  headers['mcp-session-id'] = String(opened.headers['mcp-session-id'])
  await text(await send('POST', { method: 'notifications/initialized' }))
  return {
    listen: () => send('GET'),
    /** Ends the run unless the call has a result. */
    async call(name: string): Promise<void> {
      const body = await text(await send('POST', { id: 1, method: 'tools/call', params: { name } }))
      if (!body.includes('"result"')) throw new Error(`the call failed: ${body}`)
    },
    /** Ends the run unless the list has this many tools. */
    async list(expected: number): Promise<void> {
      const body = await text(await send('POST', { id: 1, method: 'tools/list' }))
      const { length } = JSON.parse(body.slice(body.indexOf('{'))).result.tools
      if (length !== expected) throw new Error(`the list has ${length} tools, not ${expected}`)
    },
  }
}
