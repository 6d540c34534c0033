import { shortHash } from '@toolplane/model'
import type { Check } from './checker.ts'

export interface KeyedCheck extends Check {
  /** Equal for equal checks. */
  key: string
}

/** Makes the checks of one user, who is in these groups. */
export function checksOf(
  user: string,
  groups: readonly string[] = [],
): (relation: string, object: string) => KeyedCheck {
  const membership = groups.length > 2 ? shortHash(groups.join(' ')) : groups.join(' ')
  return (relation, object) => ({
    user,
    relation,
    object,
    groups,
    key: `${user} ${relation} ${object} ${membership}`,
  })
}

/** Met when one of its checks holds. So one with no checks is a plain refusal. */
export interface Requirement<Reason> {
  reason: Reason
  anyOf: readonly KeyedCheck[]
  /** Asked only when all of `anyOf` fail. */
  fallback?: readonly KeyedCheck[]
  /** Met when none of its checks holds instead. */
  inverted?: true
}

export interface Answers {
  known?(check: KeyedCheck): boolean | undefined
  /** In the order asked. */
  ask(checks: KeyedCheck[]): Promise<boolean[]>
}

/** The answers that one decision has had, by key. */
export type Found = Map<string, boolean | undefined>

/** Gives each list's first unmet requirement. Only what can still matter is asked, all of it at once. */
export async function firstUnmet<Listed extends Requirement<unknown>>(
  lists: readonly (readonly Listed[])[],
  answers: Answers,
  found: Found = new Map(),
): Promise<(Listed | undefined)[]> {
  const wanted = new Map<string, KeyedCheck>()

  function anyHolds(checks: readonly KeyedCheck[]): boolean | undefined {
    let open = false
    for (const check of checks) {
      if (!found.has(check.key)) found.set(check.key, answers.known?.(check))
      const answer = found.get(check.key)
      if (answer) return true
      open ||= answer === undefined
    }
    if (!open) return false
    for (const check of checks) if (found.get(check.key) === undefined) wanted.set(check.key, check)
    return undefined
  }

  function knownUnmet({ anyOf, fallback, inverted }: Listed): boolean {
    let holds = anyHolds(anyOf)
    if (holds === false && fallback) holds = anyHolds(fallback)
    return holds === (inverted ?? false)
  }

  for (;;) {
    const unmet = lists.map((list) => list.find(knownUnmet))
    if (wanted.size === 0) return unmet
    const checks = [...wanted.values()]
    wanted.clear()
    const given = await answers.ask(checks)
    for (const [position, { key }] of checks.entries()) found.set(key, given[position] === true)
  }
}

/** Says of each list whether one of its checks holds. */
export async function whichHold(lists: KeyedCheck[][], answers: Answers, found: Found): Promise<boolean[]> {
  const required = lists.map((anyOf) => [{ reason: undefined, anyOf }])
  return (await firstUnmet(required, answers, found)).map((unmet) => !unmet)
}
