import type { Note } from '@toolplane/api'
import {
  coversTool,
  describeRef,
  grantTermsOf,
  lackedArguments,
  limits,
  matchingCost,
  namesTool,
  routeKeyOf,
  type Stored,
  someOf,
  type Terms,
  type ToolFacts,
} from '@toolplane/model'
import { groupBy, words } from 'es-toolkit'
import { noteOn } from './alike-notes.ts'
import type { Moment } from './moment.ts'
import { RouteAccess } from './route-access.ts'

const placeWords =
  /^(\w*path|file(name)?|dir(ector(y|ie))?|folder|root|cwd|workdir|source|src|dest(ination)?|dst|target|location|ur[il])s?$/

const isPathLike = (name: string): boolean =>
  placeWords.test(
    words(name.split('.').at(-1) ?? '')
      .at(-1)
      ?.toLowerCase() ?? '',
  )

/** Such as `paths (read_many), source (move, copy)`. */
function byArgument(tools: ToolFacts[], namesOf: (tool: ToolFacts) => string[]): string {
  const pairs = tools.flatMap((tool) => namesOf(tool).map((argument) => ({ argument, tool: tool.name })))
  const groups = Object.values(groupBy(pairs, ({ argument }) => ` ${argument}`))
  return someOf(groups.map((group) => `${group[0]?.argument} (${someOf(group.map(({ tool }) => tool))})`))
}

function* notesOnTerms(grant: string, terms: Terms, access: RouteAccess): Generator<Note> {
  const { key, route } = access
  if (terms.readOnly && !route?.pinTools)
    yield noteOn(
      grant,
      'unpinned-read-only',
      (grants, several) =>
        `${grants} ${several ? 'believe' : 'believes'} what ${key} says of which tools are read-only; pin the route to review that`,
    )
  if (!access.catalog()) {
    yield noteOn(grant, 'left-out', (grants, several) =>
      several
        ? `${grants} cover no tool until their routes' tools are catalogued`
        : `${grants} covers no tool until the tools of ${key} are catalogued`,
    )
    return
  }
  const named = access.exposedTools().filter((tool) => namesTool(terms, tool.name))
  const eligible = named.filter((tool) => !terms.readOnly || tool.readOnly)
  if (named.length > 0 && eligible.length === 0)
    yield { code: 'left-out', message: `${grant} covers no tool, since none that it names has readOnlyHint` }
  const rules = terms.arguments
  if (!rules) return
  const lacking = byArgument(eligible, (tool) => lackedArguments(terms, tool))
  if (lacking)
    yield {
      code: 'left-out',
      message: `${grant} leaves out the tools that lack an argument that it rules: ${lacking}`,
    }
  const isRuled = (name: string) => Object.keys(rules).some((ruled) => `${ruled}.`.startsWith(`${name}.`))
  const free = byArgument(
    eligible.filter((tool) => coversTool(terms, tool)),
    (tool) => tool.arguments?.filter((name) => isPathLike(name) && !isRuled(name)) ?? [],
  )
  if (free)
    yield {
      code: 'unruled-argument',
      message: `${grant} has no rule for arguments that may name a path: ${free}`,
    }
}

/** Where a written grant's `readOnly` or rules give less than it seems, or hold back less. */
export function* termsNotes(moment: Moment, written: Stored[]): Generator<Note> {
  let left: number = limits.accessComparisons
  const accesses = new Map<string, RouteAccess>()
  for (const object of written) {
    const terms =
      object.kind === 'ToolGrant' && object.spec && !object.expired ? grantTermsOf(object.spec) : undefined
    const key = routeKeyOf(object)
    if (!terms?.tools || !key) continue
    const access = accesses.get(key) ?? new RouteAccess(moment, key)
    accesses.set(key, access)
    const tools = access.catalog() ?? []
    left -= tools.length * 10 + matchingCost(terms.tools, tools)
    if (left < 0) {
      yield { code: 'more', message: 'there are too many rules to check them all against the known tools' }
      return
    }
    if (access.route) yield* notesOnTerms(describeRef(object), terms, access)
  }
}
