import type { Note } from '@toolplane/api'
import { keyOf, limits, listsParty, requestPoliciesOf, routeKeyOf, someOf } from '@toolplane/model'
import { uniq } from 'es-toolkit'
import type { Trial } from './access-change.ts'
import type { Reach } from './reach.ts'
import { describeTerms } from './request-gains.ts'
import { expand } from './route-access.ts'

const abilities = [
  ['requesters', 'ask for'],
  ['approvers', 'approve'],
] as const

/** `undefined` marks each subject that is looked at. */
function* losses({ before, after, visible }: Trial, reach: Reach): Generator<string | undefined> {
  for (const route of [...reach.routes].filter(visible).sort()) {
    if (!before.route(route)?.served) continue
    for (const policy of requestPoliciesOf(before.objects, route)) {
      const next = after.objects.get('RequestPolicy', keyOf(policy))
      const is = after.route(route)?.served && routeKeyOf(next) === route ? next?.spec : undefined
      for (const [field, ability] of abilities) {
        const listed = policy.spec[field] ?? []
        const named = is === policy.spec ? [] : listed.flatMap((holder) => expand(before, holder))
        const losers: string[] = []
        for (const subject of uniq([...named, ...listed.flatMap((holder) => [...reach.moved.get(holder)])])) {
          yield undefined
          if (
            listsParty(before.objects, { subject })(listed) &&
            !listsParty(after.objects, { subject })(is?.[field])
          )
            losers.push(subject)
        }
        if (losers.length > 0)
          yield `on ${route}, ${someOf(losers)} will no longer be able to ${ability} ${describeTerms(policy.spec)}`
      }
    }
  }
}

/** Who can no longer ask for tools, or approve that. It leaves most of an answer's notes to likely mistakes. */
export function* requestLosses(trial: Trial, reach: Reach): Generator<Note> {
  let [notes, subjects] = [limits.problemsPerAnswer / 5, 2 * limits.membersPerTeam]
  for (const message of losses(trial, reach)) {
    if ((message ? notes-- : subjects--) === 0)
      return yield {
        code: 'unlisted-loss',
        message: 'more may lose the right to ask or approve than a plan lists',
      }
    if (message) yield { code: 'unlisted-loss', message }
  }
}
