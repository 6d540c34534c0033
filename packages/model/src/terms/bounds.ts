import { memoize, uniq } from 'es-toolkit'
import type { Matcher } from '../glob.ts'
import { limits } from '../limits.ts'
import { someOf } from '../some-of.ts'
import { compileUris, compileValues, isPlainPath } from './strict-names.ts'
import { type Content, compiledTerms, perObject, type Terms } from './terms.ts'

/** Without `arguments` it asks whether some call of the tool would pass, as a list or a task does. */
export interface ToolAction {
  tool: string
  arguments?: unknown
}

/** Without `names` it asks whether some prompt, or some resource, would pass. */
export interface ContentAction {
  content: Content
  names?: string[]
  /** What a completion has for a template's variables so far. */
  values?: string[]
}

/**
 * The terms by which alone a caller, or its agent, has a tool or some content. Each must fit one of its own.
 * They say nothing of any one request, so they can be cached, and every request is held against them.
 */
export interface Bounds {
  own?: Terms[]
  agent?: Terms[]
  /** The arguments that the tool declares. */
  declared?: readonly string[]
}

export const parties = ['own', 'agent'] as const

const whose = { own: "The caller's", agent: "The agent's" }
const mostFaults = 5

export const compileContent = { prompts: compileValues, resources: compileUris }

export const entriesIn = (held: Terms[], content: Content): string[] =>
  uniq(held.flatMap((terms) => terms[content] ?? []))

/** A bridge keeps its bounds from one request to the next. */
const matchersOf = perObject((held: Terms[]) =>
  memoize((content: Content) => compileContent[content](entriesIn(held, content))),
)

/** Says which prompts or resources are within the bounds. */
export function contentMatcher(bounds: Bounds, content: Content): Matcher {
  const matchers = [bounds.own, bounds.agent].flatMap((held) => (held ? matchersOf(held)(content) : []))
  return (name) => matchers.every((matches) => matches(name))
}

function argumentFault(held: Terms[], declared: readonly string[], given: unknown): string | undefined {
  const call = { arguments: given, declared, room: limits.ruledCharactersPerCall }
  const faults: string[] = []
  for (const terms of held) {
    const fault = compiledTerms(terms).judge()(call)
    if (!fault) return undefined
    faults.push(fault)
  }
  return `do not allow these arguments: ${uniq(faults).slice(0, mostFaults).join('; or ')}`
}

function contentFault(held: Terms[], { content, names, values = [] }: ContentAction): string | undefined {
  if (!names) return undefined
  const fits = names.every(matchersOf(held)(content)) && values.every((one) => isPlainPath(`/${one}`))
  return fits
    ? undefined
    : `cover only these ${content}, written plainly: ${someOf(entriesIn(held, content))}`
}

/** A sentence on why a request is out of bounds, if it is. It tells of no grant but these. */
export function boundsFault(bounds: Bounds, action: ToolAction | ContentAction): string | undefined {
  if ('tool' in action && action.arguments === undefined) return undefined
  for (const party of parties) {
    const held = bounds[party]
    const fault =
      held &&
      ('tool' in action
        ? argumentFault(held, bounds.declared ?? [], action.arguments)
        : contentFault(held, action))
    if (fault) return `${whose[party]} grants ${fault}.`
  }
  return undefined
}
