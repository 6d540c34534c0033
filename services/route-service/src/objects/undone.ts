import type { PlanResult } from '@toolplane/api'
import { type Benefits, benefitsIn, type Gain, gainsOf, revocationsOf, undoneBy } from '@toolplane/audit'
import {
  type Change,
  describeRef,
  everyUser,
  isDeclaredChange,
  limits,
  routeKeyOf,
  term,
} from '@toolplane/model'
import { inSteps, pacer } from '@toolplane/service-kit/in-steps'
import { type LastChange, lastChanges } from '@toolplane/store/queries/last-changes'
import { type ChangeQuery, listChanges } from '@toolplane/store/queries/list-changes'
import { chunk, groupBy, orderBy, uniq, uniqBy } from 'es-toolkit'
import type { Context } from '../context.ts'
import type { Rights } from '../http/rights.ts'
import { summaryFor } from '../rollout/revision-endpoints.ts'

async function historyOf(
  { database }: Context,
  revision: number,
  query: Omit<ChangeQuery, 'afterRevision' | 'before'>,
) {
  const rows = await listChanges(database.db, { ...query, afterRevision: 0, before: [revision + 1, 0] })
  return rows.map((row) => ({ ...row, before: row.before ?? undefined, after: row.after ?? undefined }))
}

/** By object, the changes to it that the plan overwrites. To create an object undoes its deletion. */
async function overwritten(context: Context, revision: number, changes: Change[]) {
  const found = new Map<string, LastChange[]>()
  for (const refs of chunk(changes, 2000))
    for (const last of await lastChanges(context.database.db, refs, revision))
      found.set(describeRef(last), [last])
  for (const change of changes.filter((one) => found.has(describeRef(one))).slice(0, limits.tracedObjects)) {
    const { kind, namespace, name } = change
    const query = { kind, namespaces: [namespace], name, limit: limits.tracedVersions }
    found.set(describeRef(change), undoneBy(change, await historyOf(context, revision, query)))
  }
  return found
}

/** Finds the grants that may once have given a gain. What everyone gains, anyone may have had. */
function termOf({ grant, subject }: Gain): string {
  if (subject !== everyUser) return term(grant.kind, subject)
  const route = routeKeyOf(grant)
  return route ? term('route', route) : grant.kind
}

/** Each gain with the changes that took it away, under whatever name its grant had then. */
async function* regained(context: Context, revision: number, gains: Gain[], benefits: Benefits) {
  // Everyone's gains are read apart, by kind, so that their many changes do not crowd out those of a named subject.
  const scopeOf = ({ grant, subject }: Gain) => ({
    namespaces: [grant.namespace],
    kind: subject === everyUser ? grant.kind : undefined,
  })
  const groups = Object.values(groupBy(gains, (gain) => JSON.stringify(scopeOf(gain))))
  for (const own of groups.slice(0, limits.tracedObjects)) {
    const query = {
      ...scopeOf(own[0] as Gain),
      terms: uniq(own.map(termOf)),
      limit: limits.tracedGrantChanges,
    }
    yield* await inSteps(revocationsOf(own, await historyOf(context, revision, query), benefits))
  }
}

/** A plan's changes, each with the revisions whose work it would undo. */
export async function withUndone(
  context: Context,
  rights: Rights,
  { revision, changes: listed, access }: PlanResult,
  changes: Change[],
): Promise<PlanResult['changes']> {
  const declared = changes.filter(isDeclaredChange)
  const undone = await overwritten(context, revision, declared)
  const gains = await inSteps(gainsOf(declared, access.gained, limits.tracedGains))
  const benefits = benefitsIn(context.follower.world, declared)
  for await (const [{ grant }, revocation] of regained(context, revision, gains, benefits)) {
    const known = undone.get(describeRef(grant)) ?? []
    if (!known.includes(revocation)) undone.set(describeRef(grant), [...known, revocation])
  }

  const pace = pacer()
  const annotated: PlanResult['changes'] = []
  for (const change of listed) {
    await pace()
    const rows = undone.get(describeRef({ ...change, namespace: change.namespace ?? '' })) ?? []
    const distinct = uniqBy(rows, (row) => `${row.revision} ${row.actor}`)
    const undoes = orderBy(distinct, ['revision'], ['desc']).map((row) =>
      summaryFor(rights, { ...row, number: row.revision, time: new Date(row.time) }),
    )
    annotated.push(undoes.length > 0 ? { ...change, undoes } : change)
  }
  return annotated
}
