// The least that a grant must give for one request to pass.
import {
  type ArgumentRule,
  type ArgumentRules,
  argumentAt,
  argumentRules,
  boundsFault,
  type ContentAction,
  compileContent,
  type GrantScope,
  isGlob,
  lackedArguments,
  limits,
  namesTool,
  type Terms,
  type ToolAction,
} from '@toolplane/model'
import { isEqual, mapValues, uniq } from 'es-toolkit'
import { type Holding, termsIn } from './holdings.ts'
import type { RouteAccess } from './route-access.ts'

/** A grant cannot escape a star, and `?` is the narrowest entry that matches one. */
const asEntry = (text: string) => text.replaceAll('*', '?')

/** Nothing if only a grant of the whole route reaches them. */
export function scopeOfContent({ content, names }: ContentAction): GrantScope | undefined {
  const entries = uniq(names?.map(asEntry) ?? [])
  const fit = entries.length <= limits.globsPerList && entries.every((one) => one.length <= limits.globLength)
  return fit && names?.every(compileContent[content](entries)) ? { [content]: entries } : undefined
}

/** The `?` that starts a URI's query stands for little else, with a parameter after it. */
const queryMark = /\?(?=\w+=)/

/** A caller chooses these names. In a grant, one such as `get_??????` would give others too. */
export const namesWildcard = (action: ToolAction | ContentAction): boolean =>
  'tool' in action
    ? isGlob(action.tool)
    : !!action.names?.some((name) =>
        isGlob(action.content === 'resources' ? name.replace(queryMark, '') : name),
      )

const fits = (access: RouteAccess, rules: ArgumentRules | undefined, call: ToolAction) =>
  !boundsFault({ own: [{ arguments: rules }], declared: access.factsOf(call.tool)?.arguments }, call)

function ruleOfValue(value: unknown): ArgumentRule {
  const values = [value].flat()
  if (values.every((one) => typeof one === 'string')) return { oneOf: uniq(values) }
  const numbers = values.filter((one) => typeof one === 'number')
  return { min: Math.min(...numbers), max: Math.max(...numbers) }
}

/** The tool, with just the values that this call has for the arguments that some terms rule. */
export function scopeOfValues(access: RouteAccess, ruled: Terms[], call: ToolAction): GrantScope | undefined {
  const rules = ruled
    .map((terms) =>
      mapValues(terms.arguments ?? {}, (_, name) => ruleOfValue(argumentAt(call.arguments, name))),
    )
    .filter((exact) => !Object.values(exact).some(({ oneOf }) => oneOf?.some(isGlob)))
    .find((exact) => argumentRules.safeParse(exact).success && fits(access, exact, call))
  return rules && { tools: [call.tool], arguments: rules }
}

/** An argument that the holder's grants rule stays ruled, or this grant would undo them. */
export function scopeOfCall(
  access: RouteAccess,
  holdings: Holding[],
  call: ToolAction,
): GrantScope | undefined {
  const { tool } = call
  const tools = [tool]
  const facts = access.factsOf(tool)
  const ruled = termsIn(holdings).filter((terms) => terms.arguments)
  const declared = ruled.filter((terms) => facts && lackedArguments(terms, facts).length === 0)
  if (declared.length === 0) return ruled.some((terms) => namesTool(terms, tool)) ? undefined : { tools }
  const kept = declared.find((terms) => isEqual(call.arguments, {}) || fits(access, terms.arguments, call))
  return kept ? { tools, arguments: kept.arguments } : scopeOfValues(access, declared, call)
}
