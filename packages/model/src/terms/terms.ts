import { once } from 'es-toolkit'
import { compileEntries } from '../glob.ts'
import type { CatalogTool } from '../resources/catalog.ts'
import { type ArgumentRules, compileRules } from './argument-rules.ts'

/** What a server offers besides tools. */
export const contents = ['prompts', 'resources'] as const
export type Content = (typeof contents)[number]

/** The fields of a ToolGrant that say what it gives. */
export interface GrantScope {
  tools?: string[]
  readOnly?: boolean
  arguments?: ArgumentRules
  prompts?: string[]
  resources?: string[]
}

/**
 * What a grant gives besides plain tool names and globs. It has `tools` only when it has `readOnly` or `arguments`,
 * and then those count on no other footing.
 */
export type Terms = GrantScope

export type ToolFacts = Pick<CatalogTool, 'name' | 'readOnly' | 'arguments'>

const isConditional = (scope: GrantScope): boolean => !!(scope.readOnly || scope.arguments)

/** The names and globs that a grant gives without conditions. Absent for the whole route. */
export function plainToolsOf(scope: GrantScope): string[] | undefined {
  if (isConditional(scope)) return []
  return scope.tools ?? (scope.prompts || scope.resources ? [] : undefined)
}

export const isWholeRoute = (scope: GrantScope): boolean => !plainToolsOf(scope)

/** Works a thing out once for each object, and lets go of it with the object. */
export function perObject<Key extends object, Value>(workOut: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>()
  return (key) => {
    if (!known.has(key)) known.set(key, workOut(key))
    return known.get(key) as Value
  }
}

const extractTerms = perObject((scope: GrantScope): Terms => {
  const { tools = ['*'], readOnly, arguments: rules, prompts, resources } = scope
  return {
    ...(isConditional(scope) && { tools }),
    ...(readOnly && { readOnly }),
    ...(rules && { arguments: rules }),
    ...(prompts && { prompts }),
    ...(resources && { resources }),
  }
})

export const grantTermsOf = (scope: GrantScope): Terms | undefined =>
  isConditional(scope) || scope.prompts || scope.resources ? extractTerms(scope) : undefined

export const compiledTerms = perObject((terms: Terms) => ({
  matching: compileEntries(terms.tools ?? []),
  judge: once(() => compileRules(terms.arguments ?? {})),
  ruled: Object.keys(terms.arguments ?? {}),
}))

export const namesTool = (terms: Terms, name: string): boolean =>
  compiledTerms(terms).matching(name).length > 0

/** The ruled arguments that a tool's schema does not declare. The server would ignore them. */
export const lackedArguments = (terms: Terms, tool: ToolFacts): string[] =>
  compiledTerms(terms).ruled.filter((name) => !tool.arguments?.includes(name))

/** Whether the terms give a catalogued tool, for some arguments at least. */
export const coversTool = (terms: Terms, tool: ToolFacts): boolean =>
  (!terms.readOnly || !!tool.readOnly) &&
  lackedArguments(terms, tool).length === 0 &&
  namesTool(terms, tool.name)
