import { type CheckRequest, modernVersion, type RouteContext } from '@toolplane/gateway-protocol'
import { type Caller, isRecord, linkElicitation, linkInputKey, linkRemedy } from '@toolplane/model'
import type { Message } from '../request/read-message.ts'
import { type Refusal, refusalError } from './refusal-error.ts'

const urlElicitationRequired = -32042
const capabilitiesKey = 'io.modelcontextprotocol/clientCapabilities'
const mayNeedInput = ['tools/call', 'prompts/get', 'resources/read']

const at = (value: unknown, ...path: string[]): unknown =>
  path.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value)

const opensUrls = (capabilities: unknown): boolean => isRecord(at(capabilities, 'elicitation', 'url'))

/** Whether an `initialize` is from a client that can send its user to an address. */
export const greetsWithUrls = ({ params }: Message): boolean => opensUrls(params?.capabilities)

/** Such a client's sessions are sealed with this in place of its owner's key, since nothing of a session is stored. */
export const keyForUrls = (key: string): string => `${key} url`

/** What the caller can do about `account_not_linked`. */
export const howToLink = (
  { link = '', linkUrl }: RouteContext,
  caller: Caller,
): Pick<Refusal, 'remedy' | 'url'> =>
  caller.type === 'user'
    ? { remedy: linkRemedy(link, linkUrl), url: linkUrl }
    : { remedy: 'Only people can link an account, so call with the token of a person.' }

/** The refusal as a URL elicitation, in the form of the client's MCP revision, if the client takes those. */
export function elicitLink(
  request: CheckRequest,
  { method, idJson, params }: Message,
  refusal: Refusal & { route: string },
  sessionOpensUrls: boolean,
): { result: object } | { error: object } | undefined {
  if (!refusal.url || idJson === undefined) return undefined
  const asked = linkElicitation(refusal.route, refusal.url)
  if (request.headers['mcp-protocol-version'] === modernVersion) {
    // A client that has been asked already is told plainly, or it would ask its user without end.
    if (!mayNeedInput.includes(method) || at(params, 'inputResponses', linkInputKey)) return undefined
    if (!opensUrls(at(params, '_meta', capabilitiesKey))) return undefined
    const inputRequests = { [linkInputKey]: { method: 'elicitation/create', params: asked } }
    return { result: { resultType: 'input_required', inputRequests } }
  }
  if (!sessionOpensUrls) return undefined
  const { message, data } = refusalError(refusal)
  const elicitations = [{ ...asked, elicitationId: refusal.decisionId }]
  return { error: { code: urlElicitationRequired, message, data: { ...data, elicitations } } }
}
