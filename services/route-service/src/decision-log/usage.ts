import { everyUser, groupSubjects, isAmongEveryUser, isGroup, MultiMap } from '@toolplane/model'
import type { Use } from '@toolplane/store/queries/decisions-uses'
import { unknownGroups } from '@toolplane/store/queries/rollup-sql'

/** Finds the uses that a grant's subject accounts for, on one route or through one agent. */
export function indexUses<One extends Use>(
  uses: One[],
  membersOf: (team: string) => Iterable<string>,
): (subject: string) => One[] {
  const bySubject = new MultiMap<One>()
  for (const use of uses) {
    bySubject.add(use.caller, use)
    if (isAmongEveryUser(use.caller)) bySubject.add(everyUser, use)
    if (use.agent !== null) bySubject.add(`agent:${use.agent}`, use)
    for (const group of groupSubjects(use.caller, use.groups)) bySubject.add(group, use)
  }
  function standsFor(subject: string): string[] {
    if (subject.startsWith('team:')) return [...membersOf(subject.slice('team:'.length))].flatMap(standsFor)
    return isGroup(subject) ? [subject, ...groupSubjects(subject, [unknownGroups])] : [subject]
  }
  return (subject) => standsFor(subject).flatMap((party) => [...bySubject.get(party)])
}
