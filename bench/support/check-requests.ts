import {
  authorizationService,
  claimsMetadataKey,
  encodeRouteContext,
  routeContextOf,
} from '@toolplane/gateway-protocol'
import { agentContextHeaders, World } from '@toolplane/model'
import { readSnapshot } from '@toolplane/store'
import { frame, type GrpcDriver } from './grpc-driver.ts'
import type { Installation } from './installation.ts'
import type { Call } from './workload.ts'

export interface Question {
  framed: Buffer
  allowed: boolean
}

export function signedFor(secret: string, agent: string): Record<string, string> {
  const iat = Math.floor(Date.now() / 1000)
  return agentContextHeaders(secret, { agent_id: agent, iat, exp: iat + 300 })
}

export const toolCall = (name: string) => ({
  jsonrpc: '2.0',
  id: 1,
  method: 'tools/call',
  params: { name, arguments: { id: 'record-2041', verbose: true, note: 'x'.repeat(150) } },
})

/** What agentgateway sends for a call, with a usual set of headers and claims. It lasts five minutes. */
export function toQuestion(
  call: Call,
  server: string,
  secret: string,
  context: Record<string, string>,
  message: object = toolCall(call.tool),
): Question {
  const body = Buffer.from(JSON.stringify(message))
  const path = `/mcp/${server}`
  const headers = {
    ':authority': 'gateway.example.com',
    ':method': 'POST',
    ':path': path,
    ':scheme': 'http',
    accept: 'application/json, text/event-stream',
    'content-length': String(body.length),
    'content-type': 'application/json',
    'mcp-protocol-version': '2025-11-25',
    'mcp-session-id': 's'.repeat(107),
    'user-agent': 'bench',
    ...signedFor(secret, call.agent),
  }
  const claims = {
    iss: 'https://idp.example.com/realms/main',
    aud: 'tool-gateway',
    exp: 4e9,
    sub: call.user,
    preferred_username: call.user,
    email: `${call.user}@example.com`,
    groups: ['staff', 'engineering'],
  }
  const request = {
    id: 'a'.repeat(32),
    method: 'POST',
    path,
    headers,
    size: body.length,
    body,
    context,
    metadata: { [claimsMetadataKey]: claims },
  }
  return { framed: frame(authorizationService.check, request), allowed: call.allowed }
}

/** Makes questions with the route contexts that the installation's proxy has now. */
export async function questioner({ database, environment }: Installation) {
  const { revision, objects } = await readSnapshot(database.db)
  const world = World.of(revision, objects)
  return (call: Call, message?: object): Question => {
    const route = world.route(call.route)?.served
    if (!route) throw new Error(`${call.route} is not served`)
    const context = encodeRouteContext(routeContextOf(route.planned, route.gateway.access))
    return toQuestion(
      call,
      route.planned.serverId,
      environment.CAIPE_AGENT_CONTEXT_HMAC_SECRET,
      context,
      message,
    )
  }
}

/** Asks the questions in turn, over and over, and ends the run at a wrong verdict. */
export const asking = (bridge: GrpcDriver, questions: Question[]) => async (index: number) => {
  const { framed, allowed } = questions[index % questions.length] as Question
  const { code, message } = await bridge.call(authorizationService.check, framed)
  if ((code === 0) !== allowed || message === 'check_failed')
    throw new Error(`wrong verdict for question ${index}: ${message ?? 'allowed'}`)
}
