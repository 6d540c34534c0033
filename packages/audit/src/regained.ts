// Follows access and not objects, so that a grant's new name does not hide the revocation that it reverses.
import type { AccessItem } from '@toolplane/api'
import {
  type Change,
  describeRef,
  entriesBeyond,
  everyUser,
  identitiesOf,
  isAmongEveryUser,
  limits,
  routeKeyOf,
  type Stored,
  subjectsOf,
  traitsOf,
  type World,
} from '@toolplane/model'
import { compact, groupBy, isEqual, memoize, omit, uniq, uniqBy } from 'es-toolkit'

type Versions = Pick<Change, 'before' | 'after'>
type Item = Pick<AccessItem, 'tool' | 'kind'>

/** Something that a plan gives to a subject. */
export interface Gain {
  /** A grant of it, as the plan would store it. */
  grant: Stored
  subject: string
  /** Of a ToolGrant. */
  item?: Item
}

export type Benefits = (subject: string, gain: Gain) => boolean

/** The route, agent or role that a grant gives. A request's grant is meant to end, so its end is no revocation. */
function targetOf(object?: Stored): string | undefined {
  if (!object?.spec || !traitsOf(object.kind).gives || object.manager === 'request') return undefined
  const { route, agent, role } = object.spec as Record<string, string | undefined>
  return `${object.kind} ${object.namespace}/${route ?? agent ?? role}`
}

function covers(grant: Stored, { tool, kind }: Item): boolean {
  if (grant.kind !== 'ToolGrant' || !grant.spec) return false
  const { tools, readOnly, arguments: rules, prompts, resources } = grant.spec
  const isWhole = !(tools || readOnly || rules || prompts || resources)
  const named = kind ? grant.spec[`${kind}s`] : (tools ?? (readOnly || rules ? ['*'] : []))
  return isWhole || entriesBeyond(named ?? [], [kind ? tool.slice(kind.length + 1) : tool]).length === 0
}

const extents = { none: 0, limited: 1, whole: 2 }

function extentOf(grant: Stored, item?: Item): number {
  if (item && !covers(grant, item)) return extents.none
  const { readOnly, arguments: rules, expiresAt } = grant.spec as Record<string, unknown>
  return readOnly || rules || expiresAt ? extents.limited : extents.whole
}

const holdingKey = (target: string | undefined, subject: string) => `${target} ${subject}`

/** Each subject of a grant with what it gives, as a key. */
export function holdingsOf(grant?: Stored): string[] {
  const target = targetOf(grant)
  return target ? subjectsOf(grant).map((subject) => holdingKey(target, subject)) : []
}

const keyOfGain = ({ grant, subject }: Gain) => holdingKey(targetOf(grant), subject)

function* toolGains(grant: Stored, onRoute: AccessItem[]): Generator<Gain> {
  const subjects = new Set(subjectsOf(grant))
  // A plan lists what a team or an agent gains under the people who gain by it.
  const proxies = [...subjects].filter((subject) => /^(team|agent):/.test(subject))
  const items = onRoute.filter(
    (one) => (proxies.length > 0 || subjects.has(one.subject)) && covers(grant, one),
  )
  for (const item of items) yield { grant, subject: item.subject, item }
  for (const item of uniqBy(items, ({ tool }) => tool))
    for (const subject of proxies) yield { grant, subject, item }
}

/** The first of what a plan's grants give anew. A server may pause at each step. */
export function* gainsOf(changes: Change[], gained: AccessItem[], most: number): Generator<void, Gain[]> {
  const held = new Set<string>()
  for (const { before } of changes) {
    for (const holding of holdingsOf(before)) held.add(holding)
    yield
  }
  const itemsByRoute = groupBy(gained, ({ route }) => route)
  const gains: Gain[] = []
  for (const { after: grant } of changes) {
    if (!grant || !targetOf(grant)) continue
    const given =
      grant.kind === 'ToolGrant'
        ? toolGains(grant, itemsByRoute[routeKeyOf(grant) ?? ''] ?? [])
        : subjectsOf(grant)
            .map((subject) => ({ grant, subject }))
            .filter((gain) => !held.has(keyOfGain(gain)))
    for (const gain of given) if (gains.push(gain) === most) return gains
    yield
  }
  return gains
}

/** Whether a subject would be better off for a gain. Not if it is blocked after the changes, or has all of it before. */
export function benefitsIn({ objects }: World, changes: Change[]): Benefits {
  const blocks = changes.filter(({ kind }) => kind === 'Block')
  const changed = new Set(blocks.map(describeRef))
  const toBlock = new Set(blocks.flatMap(({ after }) => subjectsOf(after)))
  const blocked = (subject: string) =>
    toBlock.has(subject) ||
    [...objects.naming('Block', subject)].some((one) => !changed.has(describeRef(one)))
  const grantsBy = memoize((kind: Stored['kind']) =>
    memoize((holder: string) => groupBy([...objects.naming(kind, holder)], (one) => targetOf(one) ?? '')),
  )
  return (subject, { grant, item }) =>
    !blocked(subject) &&
    ![...identitiesOf(objects, subject)].some((holder) =>
      grantsBy(grant.kind)(holder)[targetOf(grant) ?? '']?.some(
        (held) => extentOf(held, item) === extents.whole,
      ),
    )
}

const termsOf = (grant?: Stored) => grant?.spec && omit(grant.spec as { subjects: string[] }, ['subjects'])

/** For each gain that a change bears on, how much of it the grant gave before and after. */
function* stepsOf({ before, after }: Versions, open: (target: string, subject: string) => Set<Gain>) {
  const holdersOf = (target: string, grant?: Stored) =>
    new Set(grant?.expired || targetOf(grant) !== target ? [] : subjectsOf(grant))
  // Toolplane only recorded that it had expired.
  if (after?.expired && isEqual(before?.spec, after.spec)) return
  const sameTerms = isEqual(termsOf(before), termsOf(after))
  for (const target of uniq(compact([targetOf(before), targetOf(after)]))) {
    const [was, is] = [holdersOf(target, before), holdersOf(target, after)]
    for (const subject of new Set([...was, ...is])) {
      if (sameTerms && was.has(subject) && is.has(subject)) continue
      const gains = open(target, subject)
      for (const gain of gains) {
        const from = before && was.has(subject) ? extentOf(before, gain.item) : extents.none
        const to = after && is.has(subject) ? extentOf(after, gain.item) : extents.none
        yield { gains, gain, from, to }
      }
    }
  }
}

/** Of earlier changes to grants, newest first, those that took away what the gains give back. A server may pause at each step. */
export function* revocationsOf<Earlier extends Versions & { revision: number }>(
  gains: Gain[],
  history: Earlier[],
  benefits: Benefits,
): Generator<void, [Gain, Earlier][]> {
  const keyed = groupBy(gains, keyOfGain)
  let copies: number = limits.tracedGains
  const openOn = memoize((target: string) =>
    memoize((subject: string) => {
      // What everyone gains, each person gains. Each has a copy, since one may have had it back and another not.
      const sharedBy = isAmongEveryUser(subject) ? everyUser : subject
      const shared = copies > 0 ? (keyed[holdingKey(target, sharedBy)] ?? []) : []
      copies -= shared.length
      const own = keyed[holdingKey(target, subject)] ?? shared.map((gain) => ({ ...gain }))
      return new Set(own.filter((gain) => benefits(subject, gain)))
    }),
  )
  const open = (target: string, subject: string) => openOn(target)(subject)
  const found: [Gain, Earlier][] = []
  for (const changes of Object.values(groupBy(history, ({ revision }) => `#${revision}`))) {
    const steps = []
    for (const change of changes) {
      for (const step of stepsOf(change, open)) steps.push({ ...step, change })
      yield
    }
    const given = new Map<Gain, number>()
    for (const { gains, gain, from, to } of steps.filter(({ from, to }) => to > from)) {
      given.set(gain, Math.max(to, given.get(gain) ?? from))
      // What was taken before this has been given back already.
      if (to === extents.whole) gains.delete(gain)
    }
    for (const { gain, from, to, change } of steps)
      if (from > Math.max(to, given.get(gain) ?? to)) found.push([gain, change])
  }
  return found
}
