import { Client, SdkHttpError, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { version } from '../../package.json'
import { locate } from '../arguments.ts'
import { connect } from '../connection.ts'
import { Failure } from '../failure.ts'
import { whyNotReady } from '../readiness.ts'
import { type CallerFlags, callerHeaders } from './caller.ts'
import { gatewayRefusal } from './refusal.ts'

/** Runs some work in an MCP session with a route, through its gateway, as any other client would. */
export async function inSession<Result>(
  route: string,
  flags: CallerFlags,
  work: (session: Client) => Promise<Result>,
): Promise<Result> {
  const { namespace, name } = locate(route, flags)
  const connection = await connect(flags)
  const resource = await connection.client.get('ToolRoute', name, { namespace })
  const { url } = resource.status
  if (!url) throw new Failure(`${route} is not served: ${whyNotReady(resource) ?? 'it has no URL yet'}`)
  const headers = await callerHeaders(connection, url, flags)
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers, redirect: 'error' },
  })
  const session = new Client({ name: 'toolplane', version })
  try {
    await session.connect(transport)
    return await work(session)
  } catch (error) {
    if (error instanceof SdkHttpError) throw gatewayRefusal(error.status, String(error.data.text ?? ''))
    if (error instanceof TypeError && error.cause instanceof Error) {
      throw new Failure(`cannot reach the gateway at ${url}: ${error.cause.message}`)
    }
    throw error
  } finally {
    // The answer stands even if the upstream will not end the session.
    await transport.terminateSession().catch(() => {})
    await session.close()
  }
}
