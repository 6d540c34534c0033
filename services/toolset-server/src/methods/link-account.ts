import { limits, linkElicitation, linkInputKey } from '@toolplane/model'
import { Failure } from '../members/failure.ts'
import { type Fields, fieldsOf, json, objectText } from '../protocol/json-text.ts'
import { textContent } from '../protocol/messages.ts'
import { shareOn, type Visit } from '../visit.ts'
import { withInput } from './ask-client.ts'
import { forward } from './forward.ts'

/** Ends when the visitor has linked and the gateway knows it, or at the limit. */
function untilLinked({ context: { directory }, toolset, visitor, offer, reply }: Visit, serverId: string) {
  let stop: () => void
  return new Promise<void>((resolve) => {
    const check = () => {
      const shares = directory.offer(toolset, visitor)?.shares
      if (shares?.find(({ member }) => member.serverId === serverId)?.account !== 'unlinked') resolve()
    }
    const timer = setTimeout(resolve, limits.linkWaitSeconds * 1000)
    const unwatch = directory.watch(toolset, visitor, offer, { onChange: check, onEnd: resolve })
    stop = () => {
      clearTimeout(timer)
      unwatch()
      reply.onEnding()
    }
    reply.onEnding(() => resolve())
    if (!directory.spreading()) check()
  }).finally(() => stop())
}

/** The link tool asks for a list, which any grant allows, so that the gateway says whether and where to link. */
export async function callLinkTool(visit: Visit, serverId: string): Promise<Fields> {
  await forward(visit, { serverId, method: 'tools/list', params: {} })
  return { content: textContent(`The account is linked, and the tools of ${serverId} are now available.`) }
}

/** Makes a call. If it is refused for want of a link, a client that can is asked to open the address, and it is made again. */
export function withLinking(
  visit: Visit,
  serverId: string,
  params: Fields,
  call: (params: Fields) => Promise<Fields>,
): Promise<Fields> {
  const { client, context, toolset } = visit
  const route = context.directory.member(toolset, serverId)?.key
  if (!route || !client.capabilities.elicitation?.url || !shareOn(visit, serverId)?.account)
    return call(params)

  /** A client that fails to put the question is given this, since it has the address. */
  let refusal: Failure | undefined
  async function round(inputResponses?: string): Promise<Fields> {
    refusal = undefined
    const answer = fieldsOf(inputResponses)[linkInputKey]
    if (answer) {
      if (fieldsOf(answer).action === '"accept"') await untilLinked(visit, serverId)
      return call({ ...params, inputResponses: undefined })
    }
    return call(params).catch((error) => {
      const url = error instanceof Failure && error.reason === 'account_not_linked' && error.error.data?.url
      if (typeof url !== 'string') throw error
      refusal = error
      const request = json({ method: 'elicitation/create', params: linkElicitation(route as string, url) })
      return { resultType: '"input_required"', inputRequests: objectText({ [linkInputKey]: request }) }
    })
  }
  return client.modern
    ? round(params.inputResponses)
    : withInput(visit, (more) => round(more?.inputResponses)).catch((error) => {
        throw refusal ?? error
      })
}
