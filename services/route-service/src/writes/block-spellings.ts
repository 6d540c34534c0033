import type { Note } from '@toolplane/api'
import type { CheckedManifest } from '@toolplane/manifests'
import { gatewayIssuers, isBlocked, kindsWhere, type Stored, someOf, subjectsOf } from '@toolplane/model'
import { spellingsSeen } from '@toolplane/store/queries/decisions-spellings'
import { union, uniq } from 'es-toolkit'
import type { Context } from '../context.ts'
import { askLog, uncheckedNote } from './ask-log.ts'
import { agentsIn, byDisplayName, namesakesOf, twinsOf } from './other-names.ts'
import type { DocumentFault } from './requested.ts'

export type Written = CheckedManifest & { document: number }

/** Gathers the spellings that come by of a few subjects. */
function spellingsOf(subjects: string[]) {
  const found = new Map(subjects.map((subject) => [subject.toLowerCase(), new Set<string>()]))
  return {
    note(others: Iterable<string>) {
      for (const other of others) found.get(other.toLowerCase())?.add(other)
    },
    of: (subject: string) => [...(found.get(subject.toLowerCase()) ?? [])],
  }
}

/**
 * Ids are compared exactly, so a Block in the wrong case, or by another name, stops no one. It is refused when the
 * known subject stays unblocked. The log says best how tokens spell an id, since a grant may hold the same mistake.
 */
export async function checkSpellings(context: Context, written: Written[]) {
  const found = { faults: [] as DocumentFault[], notes: [] as Note[] }
  const blocks = written.filter(({ object }) => object.kind === 'Block')
  if (blocks.length === 0) return found
  const listed = blocks.flatMap(({ object, document }) =>
    subjectsOf(object as Stored).map((subject, index) => ({
      subject,
      document,
      path: ['spec', 'subjects', index],
    })),
  )
  const subjects = listed.map(({ subject }) => subject)
  const world = await context.follower.catchUp()
  const { objects } = world
  const issuers = uniq(gatewayIssuers(world).map(({ name }) => name))
  const alike = subjects.flatMap((subject) => [
    subject,
    ...twinsOf(subject),
    ...namesakesOf(subject, issuers),
  ])
  const logged = await askLog(context, () => spellingsSeen(context.database, alike))
  const [seen, named] = [spellingsOf(alike), spellingsOf(alike)]
  seen.note(logged ?? [])
  const unseen = new Set(subjects.filter((subject) => !seen.of(subject).includes(subject)))
  const shownAs = logged && (await byDisplayName(context, [...unseen]))
  if (!shownAs) found.notes.push(uncheckedNote)
  const { agents, byClient } = agentsIn(
    objects,
    written.map(({ object }) => object),
  )
  named.note(agents)
  for (const kind of kindsWhere((traits) => traits.subjects && !traits.restricts))
    named.note(objects.subjectsNamedBy(kind))
  for (const { object } of written) if (object.kind !== 'Block') named.note(subjectsOf(object as Stored))

  const stated = new Set(subjects)
  const rewritten = new Set(blocks.map(({ object }) => object.name))
  const isFree = (subject: string) =>
    !stated.has(subject) && [...objects.naming('Block', subject)].every(({ name }) => rewritten.has(name))

  /** Whom a subject that the log has not seen may stand for. A grant to it excuses only the wrong type. */
  function meantBy(subject: string) {
    const twins = twinsOf(subject).flatMap((twin) => union(seen.of(twin), named.of(twin)))
    return [
      { meant: agents.has(subject) ? [] : byClient.get(subject), why: 'it names the OAuth client of' },
      { meant: shownAs?.(subject) ?? [], why: 'it is the display name of' },
      { meant: named.of(subject).includes(subject) ? [] : twins, why: 'that id is known only as' },
    ]
      .map(({ meant, why }) => ({ free: [...meant].filter(isFree), why }))
      .find(({ free }) => free.length > 0)
  }

  for (const { subject, ...where } of listed) {
    // An unread log may have this very subject. One that is stored already must not hold up the rest of a directory.
    const isExcused = !logged || isBlocked(objects, subject)
    const warn = (what: string) =>
      found.notes.push({ code: 'left-alone', message: `blocking ${subject} does not block ${what}` })
    const refuse = (why: string) =>
      found.faults.push({ ...where, message: `${subject} matches no one known: ${why}, or both` })

    const [source, known] =
      seen.of(subject).length > 0
        ? ['the decision log', seen.of(subject)]
        : ['a grant, role or team', named.of(subject)]
    const free = union(seen.of(subject), named.of(subject)).filter(isFree)
    const other = unseen.has(subject) && meantBy(subject)
    if (!isExcused && !known.includes(subject) && known.some(isFree))
      refuse(
        `ids are compared exactly, and ${source} has ${someOf(known.filter(isFree))}; block that spelling`,
      )
    else if (other && !isExcused) refuse(`${other.why} ${someOf(other.free)}; block that`)
    else if (other) warn(someOf(other.free))
    if (free.length > 0) warn(`${someOf(free)}, which differs in case`)
    // Never a refusal: a namesake may well be someone else.
    const namesakes = unseen.has(subject) ? namesakesOf(subject, issuers).flatMap(seen.of).filter(isFree) : []
    if (namesakes.length > 0) warn(`${someOf(namesakes)}, of another issuer`)
  }
  return found
}
