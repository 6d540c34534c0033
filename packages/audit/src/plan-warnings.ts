import type { Note, PlanResult } from '@toolplane/api'
import {
  atOnce,
  compileEntries,
  describeRef,
  expiresAtOf,
  limits,
  matchingCost,
  ofKind,
  readToolsetToolName,
  routeKeyOf,
  type Steps,
  type Stored,
  subjectsOf,
  toolEntriesOf,
  unmatchedEntries,
} from '@toolplane/model'
import { union } from 'es-toolkit'
import {
  accessChange,
  type Bounds,
  boundsInSteps,
  mayGrant,
  type Sides,
  sidesOf,
  type Trial,
} from './access-change.ts'
import { noteOn } from './alike-notes.ts'
import { contentLosses } from './content-losses.ts'
import { endedLinks } from './ended-links.ts'
import { gatewayGains } from './gateway-gains.ts'
import { notesOn } from './notes.ts'
import type { Afford, Reach } from './reach.ts'
import { requestGains } from './request-gains.ts'
import { requestLosses } from './request-losses.ts'
import { idOf, RouteAccess } from './route-access.ts'
import { routeGains } from './route-gains.ts'
import { subjectGains } from './subject-gains.ts'
import { termsNotes } from './terms-notes.ts'
import { unlistedGains } from './unlisted-gains.ts'

function* unknownTeams(trial: Trial, object: Stored): Generator<Note> {
  for (const subject of subjectsOf(object)) {
    const team = idOf('team', subject)
    if (team !== undefined && !trial.after.objects.get('Team', team))
      yield noteOn(
        describeRef(object),
        'unknown-team',
        (objects, several) => `${objects} ${several ? 'name' : 'names'} ${subject}, which does not exist`,
      )
  }
}

/** An update may end a grant on purpose, but no one means to create one that has ended. */
const createdExpired = ({ effect }: Trial): Note[] =>
  effect.changes.flatMap(({ before, after }) =>
    !before && after?.expired
      ? {
          code: 'expired',
          message: `${describeRef(after)} gives nothing: it expired at ${expiresAtOf(after)}`,
        }
      : [],
  )

function* idleEntries({ after }: Trial, written: Stored[]): Generator<Note | undefined> {
  let left: number = limits.accessComparisons
  for (const object of written) {
    yield
    const route = after.route(routeKeyOf(object) ?? '')?.served
    const tools = route && after.catalog(route)
    if (!tools) continue
    const prompts = (object.kind === 'ToolGrant' && object.spec?.prompts) || []
    for (const [what, entries, known] of [
      ['tool', toolEntriesOf(object), () => tools],
      ['prompt', prompts, () => ofKind(after.content(route), 'prompt')],
    ] as const) {
      if (entries.length === 0) continue
      const names = known().map(({ name }) => name)
      left -= names.length + matchingCost(entries, names)
      if (left < 0) {
        yield {
          code: 'more',
          message: 'there are too many entries to check them all against the known tools',
        }
        return
      }
      for (const entry of unmatchedEntries(entries, names, compileEntries(entries))) {
        const isPrefixed = names.includes(readToolsetToolName(entry)?.tool ?? '')
        const hint = isPrefixed ? "; leave out the server's prefix" : ''
        yield noteOn(
          `"${entry}" in ${describeRef(object)}`,
          'unmatched-entry',
          (entries, several) => `${entries} ${several ? 'match' : 'matches'} no known ${what}${hint}`,
        )
      }
    }
  }
}

type Access = PlanResult['access']

/** The routes on which someone may gain, or lose. Where the list of tools breaks off, so does this. */
function* comparedRoutes(
  trial: Trial,
  access: Access,
  way: 'gained' | 'lost',
  reach: Reach,
  afford: Afford,
): Generator<Sides> {
  const sides = sidesOf(trial)
  const isCut = access.truncated && access[way].length === limits.accessChangesPerAnswer
  const last = isCut ? access[way].at(-1)?.route : undefined
  for (const route of [...reach.callable].filter(trial.visible).sort()) {
    if (!mayGrant(way === 'gained' ? trial.after : trial.before, route)) continue
    if (!afford(last !== undefined && route > last ? Infinity : 0)) return
    yield sides(route)
  }
}

function* allUnlisted(
  trial: Trial,
  routes: string[],
  access: Access,
  reach: Reach,
  afford: Afford,
): Generator<string | undefined> {
  const { before, after } = trial
  const sides = sidesOf(trial)
  const granted = routes.filter((route) => mayGrant(after, route))
  const requestable = routes.filter(
    (route) => after.objects.referring('RequestPolicy', 'route', route).size > 0,
  )
  const isResolvedAnew = (route: string) => {
    const was = before.route(route)?.served
    return was && was !== after.route(route)?.served
  }
  // What bears on most callers comes first.
  yield* routeGains(union(granted, requestable).filter(isResolvedAnew).map(sides))
  yield* subjectGains(trial, reach, afford)
  yield* gatewayGains(trial)
  for (const route of requestable) yield* requestGains(sides(route), reach, afford)
  for (const both of comparedRoutes(trial, access, 'gained', reach, afford))
    yield* unlistedGains(both, reach, afford)
}

/** Shares of an answer's notes, which leave room for likely mistakes. */
const shares = {
  gains: { code: 'unlisted-gain', most: limits.problemsPerAnswer / 2 },
  losses: { code: 'unlisted-loss', most: limits.problemsPerAnswer / 10 },
} as const

function* unlisted(
  what: keyof typeof shares,
  find: (afford: Afford) => Iterable<string | undefined>,
): Steps<Note[]> {
  const { code, most } = shares[what]
  const notes: Note[] = []
  let room = most
  let left: number = limits.accessComparisons
  const afford = (comparisons: number) => {
    left -= comparisons
    return left >= 0
  }
  for (const message of find(afford)) {
    if (message === undefined) yield
    else if (room-- === 0) break
    else notes.push({ code, message })
  }
  if (room < 0 || left < 0)
    notes.push({ code, message: `there may be more ${what} than a plan lists; plan a smaller part` })
  return notes
}

/** What a reader of the plan should look at twice, beside its list of tools. */
export function* planWarningsInSteps(trial: Trial, { reach, ways }: Bounds, access: Access): Steps<Note[]> {
  const { after, effect } = trial
  const written = effect.changes.flatMap((change) => change.after ?? [])
  const stated = new Set(written.map(routeKeyOf))
  const routes = [...reach.routes]
    .filter((route) => trial.visible(route) && (stated.has(route) || after.route(route)))
    .sort()
  yield
  // A team or a Block may reach every route, and only those that the answer lists need a note.
  const listed = new Set([...access.gained, ...access.lost].map(({ route }) => route))
  const needsNote = (route: string) =>
    after.route(route)?.served
      ? (reach.edited.has(route) || listed.has(route)) && mayGrant(after, route)
      : reach.edited.has(route) || ways.gained
  const moment = { world: after, now: trial.now }
  // Only the first few reach the reader.
  const notes = ways.gained
    ? yield* unlisted('gains', (afford) => allUnlisted(trial, routes, access, reach, afford))
    : []
  function* add(found: Iterable<Note | undefined>): Steps<void> {
    for (const note of found) {
      if (note) notes.push(note)
      yield
    }
    yield
  }
  const losses = (afford: Afford) =>
    contentLosses(comparedRoutes(trial, access, 'lost', reach, afford), reach, afford)
  if (ways.lost) yield* add(yield* unlisted('losses', losses))
  yield* add(requestLosses(trial, reach))
  for (const object of written) yield* add(unknownTeams(trial, object))
  yield* add(createdExpired(trial))
  yield* add(endedLinks(trial))
  yield* add(idleEntries(trial, written))
  yield* add(termsNotes(moment, written))
  for (const route of routes.filter(needsNote)) yield* add(notesOn(new RouteAccess(moment, route)))
  return notes
}

export const planWarnings = (trial: Trial, access: Access = accessChange(trial)): Note[] =>
  atOnce(planWarningsInSteps(trial, atOnce(boundsInSteps(trial)), access))
