import {
  type Action,
  agentObject,
  mcpObject,
  namesTool,
  readFacts,
  readSpelt,
  type Terms,
  toolObject,
  toolOf,
} from '@toolplane/model'
import { uniq } from 'es-toolkit'
import type { Lookups, Question } from './access-checks.ts'
import type { CheckedStore, Checker } from './checker.ts'
import { type Judgement, judge, narrowLookup } from './judge.ts'
import { type Answers, checksOf, type Found, whichHold } from './requirements.ts'

export interface StoredSite {
  checker: Checker
  store: CheckedStore
  now(): number
  /** Terms by their object. A name stands for one text for ever. */
  spelt?: { get(object: string): Terms | undefined; set(object: string, terms: Terms): unknown }
}

const mayBeNarrow = ['no_tool_grant', 'no_agent_tool_grant', 'whole_route_needed']

/** Decides from OpenFGA alone. Narrow grants are read only for what the plain ones refuse. */
export async function judgeStored(
  question: Question,
  lookups: Lookups,
  actions: Action[],
  { checker, store, now, spelt }: StoredSite,
): Promise<Judgement> {
  const answers: Answers = { ask: (checks) => checker.check(store, checks, now()) }
  const found: Found = new Map()
  const plain = await judge(question, lookups, actions)(answers, found)
  const refused = actions.filter(
    (action, position) => typeof action !== 'string' && mayBeNarrow.includes(plain.reasons[position] ?? ''),
  )
  if (refused.length === 0) return plain

  const read = (object: string, relation: string) => checker.readUsers(store.storeId, { object, relation })
  const objects = await read(mcpObject(question.server), 'narrowed_by')
  const askers = [
    lookups.onRoute,
    ...(question.agent === undefined ? [] : [checksOf(agentObject(question.agent))]),
  ]
  const holds = await whichHold(
    objects.map((object) => askers.map((asker) => asker('holder', object))),
    answers,
    found,
  )
  const held = objects.filter((_, position) => holds[position])
  if (held.length === 0) return plain

  async function grantOf(object: string) {
    const terms = spelt?.get(object) ?? readSpelt(object, await read(object, 'spelt'))
    if (terms) spelt?.set(object, terms)
    return terms ? [{ object, terms }] : []
  }
  const grants = (await Promise.all(held.map(grantOf))).flat()
  const names = refused.flatMap((action) => toolOf(action) ?? [])
  const tools = await Promise.all(
    uniq(names)
      .filter((name) => grants.some(({ terms }) => terms.arguments && namesTool(terms, name)))
      .map(async (name) => readFacts(name, await read(toolObject(question.server, name), 'declares'))),
  )
  const narrow = narrowLookup(grants, new Map(tools.map((tool) => [tool.name, tool])))
  return judge(question, { ...lookups, narrow }, actions)(answers, found)
}
