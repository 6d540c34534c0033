import { once } from 'node:events'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { unredirected } from '@toolplane/client/unredirected'
import { version } from '../../package.json'
import { connect } from '../connection.ts'
import { type CallerFlags, callerHeaders, callerUrl } from './caller.ts'
import { findEndpoint, notServed } from './endpoint.ts'
import { explainFailure } from './explain-failure.ts'

const goodbyeMs = 2000

type Work<Result> = (session: Client) => Promise<Result>

/** Runs some work in an MCP session at a URL. It throws the MCP client's own errors. */
export async function atUrl<Result>(
  url: string,
  headers: Record<string, string>,
  work: Work<Result>,
  timeoutMs?: number,
): Promise<Result> {
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    fetch: unredirected(fetch),
  })
  // The default logger would print an upstream's text unescaped.
  const session = new Client({ name: 'toolplane', version }, { logger: {} })
  try {
    await session.connect(transport, { timeout: timeoutMs })
    return await work(session)
  } finally {
    // The answer stands even if the upstream will not end the session.
    const ended = transport.terminateSession().catch(() => {})
    await Promise.race([ended, once(AbortSignal.timeout(goodbyeMs), 'abort')])
    await session.close()
  }
}

/** Runs some work in an MCP session with a route or a Toolset, through its gateway, as any other client would. */
export async function inSession<Result>(
  route: string | undefined,
  flags: CallerFlags,
  work: Work<Result>,
  moreHeaders: Record<string, string> = {},
): Promise<Result> {
  const connection = await connect(flags)
  const resource = await findEndpoint(connection.client, route, flags)
  const url = callerUrl(resource, flags)
  if (!url) throw notServed(resource)
  const headers = await callerHeaders(connection, url, flags)
  try {
    return await atUrl(url, { ...headers, ...moreHeaders }, work)
  } catch (error) {
    throw await explainFailure(error, resource, url, headers)
  }
}
