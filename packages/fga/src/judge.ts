import {
  type Action,
  type Bounds,
  coversTool,
  type DecisionReason,
  type IndexedTerms,
  type Terms,
  type ToolFacts,
} from '@toolplane/model'
import { partition } from 'es-toolkit'
import { type Lookups, type Question, requirementsFor, type Ways, waysOf } from './access-checks.ts'
import { type Answers, type Found, firstUnmet, whichHold } from './requirements.ts'

/** All of the access rule but its last conditions, for which `bounds` says what a request must fit. */
export interface Judgement {
  /** One for each action. */
  reasons: DecisionReason[]
  /** For those that are allowed by narrow grants alone. */
  bounds?: (Bounds | undefined)[]
}

export const narrowLookup =
  (grants: IndexedTerms[], tools: ReadonlyMap<string, ToolFacts>): NonNullable<Lookups['narrow']> =>
  (action) => {
    if ('content' in action) return { grants: grants.filter(({ terms }) => terms[action.content]) }
    const tool = tools.get(action.tool)
    return {
      grants: tool ? grants.filter(({ terms }) => coversTool(terms, tool)) : [],
      declared: tool?.arguments,
    }
  }

/** Nothing if some grant that is held sets no bounds. */
async function heldTerms(
  ways: Ways,
  isCall: boolean,
  answers: Answers,
  found: Found,
): Promise<Terms[] | undefined> {
  const [bounded, free] = partition(ways.narrow, ({ terms }) => !isCall || !!terms.arguments)
  if (bounded.length === 0) return undefined
  const unbounded = [...ways.plain, ...free.map(({ check }) => check)]
  const [isFree, ...holds] = await whichHold(
    [unbounded, ...bounded.map(({ check }) => [check])],
    answers,
    found,
  )
  return isFree ? undefined : bounded.flatMap(({ terms }, position) => (holds[position] ? terms : []))
}

/** Makes the checks at once, and gives the way to ask them. */
export function judge(question: Question, lookups: Lookups, actions: Action[]) {
  const required = actions.map(requirementsFor(question, lookups))

  async function boundsOf(action: Action, answers: Answers, found: Found): Promise<Bounds | undefined> {
    if (typeof action === 'string' || ('tool' in action && action.arguments === undefined)) return undefined
    const ways = waysOf(question, lookups, action)
    if (typeof ways === 'string') return { own: [] }
    const [own, agent] = await Promise.all(
      [ways.own, ways.agent].map((party) => party && heldTerms(party, 'tool' in action, answers, found)),
    )
    return (own ?? agent) && { own, agent, declared: ways.declared }
  }

  return async (answers: Answers, found: Found = new Map()): Promise<Judgement> => {
    const unmet = await firstUnmet(required, answers, found)
    const reasons = unmet.map((rule) => rule?.reason ?? 'allowed')
    if (!lookups.narrow) return { reasons }
    const bounds = actions.map((action, position) =>
      // A missing link is the one refusal that comes after the bounds.
      unmet[position] && reasons[position] !== 'account_not_linked'
        ? undefined
        : boundsOf(action, answers, found),
    )
    return { reasons, bounds: await Promise.all(bounds) }
  }
}
