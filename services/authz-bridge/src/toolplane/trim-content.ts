import {
  authzMetadataKey,
  type McpResponse,
  type McpResponseResult,
  outlineJson,
  sourceOf,
} from '@toolplane/gateway-protocol'
import {
  type Bounds,
  type Content,
  contentMatcher,
  contentOfMethod,
  entriesIn,
  isGlob,
  lengthOf,
  limits,
  startupMethods,
} from '@toolplane/model'
import { attempt } from 'es-toolkit'
import { Deadline } from '../decision/deadline.ts'
import { carriedQuestion } from './carried-question.ts'
import type { Decide } from './decide.ts'
import { pinnedPrompts } from './pinned-content.ts'
import { tellAdministrator } from './refusal-error.ts'
import type { ReportSighting } from './sightings.ts'
import type { WithholdList } from './withhold-list.ts'

/** A template is shown to those whose globs match its own text. */
const namingFields: Record<string, string> = {
  prompts: 'name',
  resources: 'uri',
  resourceTemplates: 'uriTemplate',
}

/** What matching the largest tool list may cost. */
const mostSteps = limits.globCharactersPerRoute * limits.nameCharactersPerList

/** Items are copied as text, so no number is rounded. It throws on what is no such list. */
function trimmed(result: Buffer, field: string, content: Content, bounds: Bounds): Buffer {
  if (result.length > limits.probeBytes) throw new RangeError(`The list is over ${limits.probeBytes} bytes.`)
  const text = result.toString()
  const { members } = outlineJson(text, 3)
  const items = members?.get(field)?.items
  if (!members || !items) throw new SyntaxError(`it holds no ${field}`)
  if (items.length > limits.itemsPerContentList)
    throw new RangeError(`The upstream lists over ${limits.itemsPerContentList} ${content}.`)
  const named = items.flatMap((item) => {
    const node = item.members?.get(namingFields[field] ?? '')
    const name: unknown = node && JSON.parse(sourceOf(text, node))
    return typeof name === 'string' ? { name, item } : []
  })
  const globs = entriesIn([...(bounds.own ?? []), ...(bounds.agent ?? [])], content).filter(isGlob)
  const characters = lengthOf(named.map(({ name }) => name))
  if (characters > limits.nameCharactersPerContentList || lengthOf(globs) * characters > mostSteps)
    throw new RangeError("The list is too long to match against the caller's globs.")
  const isGranted = contentMatcher(bounds, content)
  const kept = named.flatMap(({ name, item }) => (isGranted(name) ? sourceOf(text, item) : []))
  const others = [...members].flatMap(([key, node]) =>
    key === field || key === 'cacheScope' ? [] : `${JSON.stringify(key)}:${sourceOf(text, node)},`,
  )
  // The list is one caller's, so no shared cache may hand it to another.
  return Buffer.from(`{${others.join('')}"cacheScope":"private","${field}":[${kept.join()}]}`)
}

/** Leaves in a list of prompts, resources or templates what the caller may ask for. */
export const contentTrimmer =
  (decide: Decide, deadlineSeconds: number, withhold: WithholdList, report: ReportSighting) =>
  async ({ method, metadata, result }: McpResponse): Promise<McpResponseResult> => {
    const started = performance.now()
    const question = carriedQuestion.safeParse(metadata[authzMetadataKey]).data
    const [field, content] = [startupMethods.get(method), contentOfMethod(method)]
    if (!question || !field || !content) return withhold({ method, started }, { reason: 'no_identity' })

    // The upstream may have taken its time, so what admitted the request is checked again.
    const verdicts = await decide(question, [{ content }], new Deadline(deadlineSeconds))
    const list = { method, started, question, verdicts }
    const [reason = 'check_failed'] = verdicts.reasons
    if (reason !== 'allowed') return withhold(list, { reason })
    const bounds = verdicts.bounds?.[0]
    const pins = content === 'prompts' && verdicts.promptPins
    if (!bounds && !pins) return { pass: true }
    const [error, mutated] = attempt(() => {
      const exposed = pins ? pinnedPrompts(report, question, result, pins) : result
      return bounds ? trimmed(exposed, field, content, bounds) : exposed
    })
    if (mutated) return { mutated }
    const problem = error instanceof RangeError ? error.message : "The upstream's list cannot be read."
    return withhold(list, { reason: 'unreadable_request', problem, remedy: tellAdministrator })
  }
