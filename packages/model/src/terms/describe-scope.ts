import { someOf } from '../some-of.ts'
import { describeRules } from './argument-rules.ts'
import { contents, type GrantScope, isWholeRoute } from './terms.ts'

const listed = (entries: string[]) => someOf(entries.map((entry) => `"${entry}"`))

/** Such as `read-only tools that match "get_*", only with path under /srv/docs`. */
export function describeTools({ tools, readOnly, arguments: rules }: GrantScope): string | undefined {
  if (!tools && !readOnly && !rules) return undefined
  const which = `${readOnly ? 'read-only ' : ''}tools`
  const named = tools && tools.join() !== '*' ? `${which} that match ${listed(tools)}` : `all ${which}`
  return rules ? `${named}, only with ${describeRules(rules)}` : named
}

/** A row or a plan's item, with the rules that hold for it. */
export const describeTool = ({
  tool,
  only,
  except,
}: {
  tool: string
  only?: string
  except?: string
}): string => {
  const terms = [only && `only with ${only}`, except && `no change to calls with ${except}`].filter(Boolean)
  return terms.length > 0 ? `${tool} (${terms.join(', ')})` : tool
}

/** All that a grant gives, in words. */
export function describeScope(scope: GrantScope): string {
  if (isWholeRoute(scope)) return 'the whole route'
  const content = contents.map((kind) => scope[kind] && `the ${kind} ${listed(scope[kind])}`)
  return [describeTools(scope), ...content].filter(Boolean).join('; ')
}
