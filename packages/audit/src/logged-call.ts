import type { Decision } from '@toolplane/api'
import {
  type ArgumentRule,
  type ContentAction,
  classOfMethod,
  contentOfMethod,
  isLoggedWhole,
  isRecord,
  urisInLog,
} from '@toolplane/model'
import { attempt } from 'es-toolkit'
import type { ExplainQuestion } from './explain.ts'
import { termsIn } from './holdings.ts'
import type { RouteAccess } from './route-access.ts'

type Named = Pick<Decision, 'prompt' | 'resource'>

export function contentNamed({ prompt, resource }: Named): ContentAction | undefined {
  if (prompt !== undefined) return { content: 'prompts', names: [prompt] }
  return resource === undefined ? undefined : { content: 'resources', names: [resource] }
}

/** The prompts or resources that a logged request was about. */
export function contentLogged({
  method = '',
  ...named
}: Named & Pick<Decision, 'method'>): ContentAction | undefined {
  if (method === 'resources/subscribe' && named.resource)
    return { content: 'resources', names: urisInLog(named.resource) }
  const content = contentOfMethod(method)
  return contentNamed(named) ?? (content && { content })
}

export const namesInFull = ({ prompt, resource = prompt }: Named): boolean =>
  resource !== undefined && isLoggedWhole(resource)

/** The log holds every value as text, so its rule says whether "5" was a number. */
function valueLogged(text: string, rule: ArgumentRule): unknown {
  const [, parsed] = attempt(() => JSON.parse(text))
  const isNumeric = (rule.min ?? rule.max) !== undefined
  return Array.isArray(parsed) || (isNumeric && typeof parsed === 'number') ? parsed : text
}

function withValue(whole: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value
  const fields = isRecord(whole) ? whole : {}
  return { ...fields, [key]: withValue(fields[key], rest, value) }
}

/** A logged request as a question, and the parts of it that bear on the answer but that the log lacks. */
export function loggedCall(access: RouteAccess, subject: string, decision: Decision) {
  const { tool, agent, groups, method = 'ping' } = decision
  const wholeRoute = classOfMethod(method) === 'other'
  const about = wholeRoute ? contentLogged(decision) : undefined
  const question: ExplainQuestion = { subject, tool, agent, groups, wholeRoute, about }
  if (tool === undefined)
    return { question, lacks: about && !namesInFull(decision) ? ['the whole name of what it asked for'] : [] }

  const { own, agents = [] } = access.held(question)
  const declared = access.factsOf(tool)?.arguments ?? []
  const rules = new Map(
    termsIn([...own, ...agents]).flatMap((terms) => Object.entries(terms.arguments ?? {})),
  )
  const logged = new Map(Object.entries(decision.arguments ?? {}))
  let given: unknown
  const lacks: string[] = []
  for (const [name, rule] of rules) {
    if (!declared.includes(name)) continue
    const text = logged.get(name)
    if (text !== undefined && isLoggedWhole(text))
      given = withValue(given, name.split('.'), valueLogged(text, rule))
    else lacks.push(`the argument "${name}"`)
  }
  return { question: lacks.length === 0 ? { ...question, arguments: given } : question, lacks }
}
