import { ProtocolErrorCode } from '@modelcontextprotocol/server'
import { groupsOverflowedHint, readToolsetToolName, refusalMetaKey } from '@toolplane/model'
import { Failure, MemberError } from '../members/failure.ts'
import { linkTool } from '../members/link-tool.ts'
import { type Fields, json } from '../protocol/json-text.ts'
import { requiredString, textContent } from '../protocol/messages.ts'
import { argumentHeaders } from '../protocol/routing-headers.ts'
import { shareOn, type Visit } from '../visit.ts'
import { forward, NoSuchMember } from './forward.ts'
import { callLinkTool, withLinking } from './link-account.ts'
import { findListed, partOfShare } from './merged-lists.ts'

/** A call that failed in a way that the model should read about. */
export class ToolError extends Error {
  constructor(
    message: string,
    readonly outcome: 'refused' | 'failed' = 'refused',
    readonly data?: unknown,
  ) {
    super(message)
  }

  get result(): Fields {
    const _meta = this.data ? json({ [refusalMetaKey]: this.data }) : undefined
    return { content: textContent(this.message), isError: 'true', _meta }
  }
}

function unknownTool({ toolset, visitor }: Visit, name: string): ToolError {
  const hint = visitor.caller.groupsOverflowed ? ` ${groupsOverflowedHint}` : ''
  const known = toolset.search ? 'a name that search_tools returned' : 'one of the listed tools'
  return new ToolError(`Unknown tool: ${name}. Use ${known}, or ask an administrator for access.${hint}`)
}

async function locate(visit: Visit, name: string): Promise<{ serverId: string; own: string } | undefined> {
  const found = visit.context.directory.locate(visit.toolset, visit.offer, name)
  if (found) return { serverId: found.member.serverId, own: found.tool }
  return readToolsetToolName(name) ? undefined : findListed(visit, 'tools', name)
}

export async function callTool(visit: Visit, params: Fields): Promise<Fields> {
  const name = requiredString(params, 'name')
  const found = await locate(visit, name)
  if (!found) throw unknownTool(visit, name)
  const { serverId, own } = found
  async function headers() {
    const share = shareOn(visit, serverId)
    const part = share && (await partOfShare(visit, 'tools', share))
    return argumentHeaders(part?.items.get(name)?.json, params.arguments)
  }
  try {
    return await withLinking(visit, serverId, params, (sent) =>
      own === linkTool && shareOn(visit, serverId)?.account
        ? callLinkTool(visit, serverId)
        : forward(visit, { serverId, method: 'tools/call', params: { ...sent, name: json(own) }, headers }),
    )
  } catch (error) {
    if (error instanceof NoSuchMember) throw unknownTool(visit, name)
    if (!(error instanceof Failure)) throw error
    const { code, message, data } = error.error
    if (code === ProtocolErrorCode.MissingRequiredClientCapability && visit.client.modern)
      throw new MemberError(json(error.error))
    if (error.isInvalid && message === `Unknown tool: ${own}`) throw unknownTool(visit, name)
    throw error.reason
      ? new ToolError(error.message, 'refused', data)
      : new ToolError(error.message, 'failed')
  }
}
