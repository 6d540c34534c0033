import type { Ability, AccessRow, AccessSpan, Note, Via } from '@toolplane/api'
import type { Change } from '@toolplane/model'
import { describeRules, expiryOf, MultiMap, ObjectIndex, shortHash, World } from '@toolplane/model'
import { groupBy, intersection, sortBy, unionBy } from 'es-toolkit'
import { isInert } from './inert.ts'
import { notesOn } from './notes.ts'
import { reachOf } from './reach.ts'
import { requestNotes } from './request-notes.ts'
import { RouteAccess } from './route-access.ts'

export interface DatedChanges {
  revision: number
  time: number
  /** For a misdated revision: what it gives counts from `time`, and what it takes away counts until this. */
  latest?: number
  changes: Omit<Change, 'before'>[]
}

interface Span extends AccessRow {
  from: number
  until: number
}

const isSameWay = (one: Via[], other: Via[]): boolean =>
  one.length === other.length &&
  one.every(({ grant, holder }, at) => grant === other[at]?.grant && holder === other[at].holder)

/** Grants with different rules end at different times, so each set of rules has spans of its own. */
function byRules(row: AccessRow): AccessRow[] {
  if (!row.via.some((via) => via.arguments)) return [row]
  const groups = groupBy(row.via, (via) => (via.arguments ? describeRules(via.arguments) : ''))
  return Object.entries(groups).map(([rules, via]) => ({ ...row, only: rules || undefined, via }))
}

/** What orders the spans of one subject and tool. */
export const spanOrder = ({ from = '', only }: Partial<AccessSpan>): string =>
  only === undefined ? from : `${from} ${shortHash(only)}`

/** Some subjects' access to one route over time. Between revisions it can only end, and each grant says when. */
class Timeline {
  readonly subjects: string[] = []
  readonly spans: Span[] = []
  #running = new Map<string, Span>()

  observe(access: RouteAccess, latest: number, end: number): void {
    const { now } = access.moment
    const running = new Map<string, Span>()
    const named = intersection(this.subjects, access.subjects())
    for (const row of named.flatMap((subject) => access.rows({ subject }).flatMap(byRules))) {
      const id = `${row.subject.length} ${row.tool.length} ${row.subject}${row.tool}${row.only}`
      const until = Math.min(end, Math.max(...row.via.map((via) => expiryOf(via) ?? Infinity)))
      let span = this.#running.get(id)
      if (span && span.until >= now) {
        span.via = isSameWay(row.via, span.via)
          ? row.via
          : unionBy(row.via, span.via, ({ grant, holder }) => `${grant} ${holder}`)
        span.until = until
      } else {
        span = { ...row, from: now, until }
        this.spans.push(span)
      }
      running.set(id, span)
    }
    for (const [id, span] of this.#running) if (!running.has(id)) span.until = Math.min(span.until, latest)
    this.#running = running
  }
}

/** A world at a period's start, and the revisions that follow within it. */
export interface Period {
  world: World
  steps: DatedChanges[]
  from: number
  to: number
  may?: Ability
}

/** Those steps, and those of their changes, that may bear on access. */
function stepsThatMatter({ world, steps }: Period): DatedChanges[] {
  const objects = new ObjectIndex(world.objects)
  return steps.flatMap((step) => {
    const changes = step.changes.filter((change) => {
      if (isInert(objects.find(change), change.after)) return false
      objects.set(change, change.after)
      return true
    })
    return changes.length > 0 ? { ...step, changes } : []
  })
}

/** Shows each route at the start, and after each revision that may have changed access to it. */
function replay(
  period: Period,
  routes: string[],
  observe: (access: RouteAccess, latest: number) => void,
): void {
  const world = new World(period.world)
  for (const route of routes)
    observe(new RouteAccess({ world, now: period.from }, route, period.may), period.from)
  for (const { revision, time, latest = time, changes } of period.steps) {
    const reached = reachOf(world, world.apply(revision, changes)).routes
    for (const route of routes)
      if (reached.has(route)) observe(new RouteAccess({ world, now: time }, route, period.may), latest)
  }
}

function spansOf(period: Period, timelines: Map<string, Timeline>): AccessSpan[] {
  replay(period, [...timelines.keys()], (access, latest) =>
    timelines.get(access.key)?.observe(access, latest, period.to),
  )
  const iso = (time: number) => new Date(time).toISOString()
  return [...timelines.values()].flatMap(({ spans }) => {
    const dated = spans.map((span) => ({ ...span, from: iso(span.from), until: iso(span.until) }))
    return sortBy(dated, ['subject', 'tool', spanOrder])
  })
}

// A large team on a large route has millions of rows, so the period is replayed for some subjects at a time.
// The first replays are small, since a page may need no more.
const rowsPerReplay = { first: 250, most: 10_000 }

/** Each stretch of time in which someone could call a tool of these routes, in order and in batches. */
export function accessDuring(
  given: Period,
  routes: string[],
  wanted: (route: string, subject: string) => boolean,
) {
  const period = { ...given, steps: stepsThatMatter(given) }
  const notes = new Map<string, Note>()
  const subjects = new MultiMap<string>()
  const tools = new MultiMap<string>()
  replay(period, routes, (access) => {
    for (const subject of access.subjects())
      if (wanted(access.key, subject)) subjects.add(access.key, subject)
    for (const tool of access.tools()) tools.add(access.key, tool)
    for (const note of access.route
      ? [...notesOn(access), ...((period.may ?? 'call') === 'call' ? requestNotes(access) : [])]
      : [])
      notes.set(note.message, note)
  })
  function* batches(): Generator<AccessSpan[]> {
    let timelines = new Map<string, Timeline>()
    let rows = 0
    let size = rowsPerReplay.first
    for (const route of routes) {
      for (const subject of [...subjects.get(route)].sort()) {
        const timeline = timelines.get(route) ?? new Timeline()
        timelines.set(route, timeline)
        timeline.subjects.push(subject)
        rows += Math.max(tools.get(route).size, 1)
        if (rows < size) continue
        yield spansOf(period, timelines)
        timelines = new Map()
        rows = 0
        size = Math.min(size * 4, rowsPerReplay.most)
      }
    }
    if (timelines.size > 0) yield spansOf(period, timelines)
  }
  return { batches: batches(), notes: [...notes.values()] }
}
