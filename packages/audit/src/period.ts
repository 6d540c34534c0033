import type { AccessRow, AccessSpan, Note, Via } from '@toolplane/api'
import { describeRules, expiryOf, MultiMap, routeKeyOf, shortHash, subjectsOf, World } from '@toolplane/model'
import { groupBy, intersection, sortBy, unionBy } from 'es-toolkit'
import { notesOn } from './notes.ts'
import {
  everMembers,
  type Period,
  type Replay,
  replayFor,
  replayInOutline,
  versionsIn,
} from './period-replays.ts'
import { reachOf } from './reach.ts'
import { requestNotes } from './request-notes.ts'
import { idOf, RouteAccess } from './route-access.ts'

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

/** Shows each route at the start, and after each revision that may have changed access to it. */
function* play(
  { from, may }: Period,
  replay: Replay,
  routes: string[],
  observe: (access: RouteAccess, latest: number) => void,
): Generator<never[]> {
  const world = World.of(0, replay.objects)
  for (const route of routes) observe(new RouteAccess({ world, now: from }, route, may), from)
  for (const { revision, time, latest = time, changes } of replay.steps) {
    yield []
    if (changes.length === 0) continue
    const reached = reachOf(world, world.apply(revision, changes)).routes
    for (const route of routes)
      if (reached.has(route)) observe(new RouteAccess({ world, now: time }, route, may), latest)
  }
}

/** Whom each route's rows may name, and the tools that they may name. */
function* survey(period: Period, routes: string[], noted: (note: Note) => void) {
  const [holders, tools] = [new MultiMap<string>(), new MultiMap<string>()]
  const uncatalogued = new Set<string>()
  const members = everMembers(period)
  const mayCall = (period.may ?? 'call') === 'call'
  yield* play(period, replayInOutline(period, members), routes, (access) => {
    const { key, route } = access
    if (!route) return
    for (const holder of access.holders()) holders.add(key, holder)
    for (const tool of access.tools()) tools.add(key, tool)
    if (!access.catalog()) uncatalogued.add(key)
    for (const note of [...notesOn(access), ...(mayCall ? requestNotes(access) : [])]) noted(note)
  })
  for (const version of mayCall ? versionsIn(period, 'ToolGrant') : []) {
    const route = routeKeyOf(version) ?? ''
    for (const subject of subjectsOf(version)) holders.add(route, subject)
    yield []
  }
  const subjectsOn = (route: string) =>
    new Set(
      [...holders.get(route)].flatMap((holder) => {
        const team = idOf('team', holder)
        return team === undefined ? holder : [...members.get(team)]
      }),
    )
  return { subjectsOn, tools, uncatalogued }
}

// A large team on a large route has millions of rows, so the period is replayed for some subjects at a time.
// The first replays are small, since a page may need no more.
const rowsPerReplay = { first: 250, most: 5000 }

/**
 * Each stretch of time in which someone could call a tool of these routes, in order and in batches. Every note comes
 * before the first row. Empty batches are where the caller may pause.
 */
export function* accessDuring(
  period: Period,
  routes: string[],
  wanted: (route: string, subject: string) => boolean,
  noted: (note: Note) => void = () => {},
): Generator<AccessSpan[]> {
  const { subjectsOn, tools, uncatalogued } = yield* survey(period, routes, noted)

  function* spansOf(timelines: Map<string, Timeline>): Generator<AccessSpan[]> {
    const subjects = new Set([...timelines.values()].flatMap((timeline) => timeline.subjects))
    yield* play(period, replayFor(period, subjects, uncatalogued), [...timelines.keys()], (access, latest) =>
      timelines.get(access.key)?.observe(access, latest, period.to),
    )
    const iso = (time: number) => new Date(time).toISOString()
    for (const { spans } of timelines.values()) {
      const dated = spans.map((span) => ({ ...span, from: iso(span.from), until: iso(span.until) }))
      yield sortBy(dated, ['subject', 'tool', spanOrder])
    }
  }

  let timelines = new Map<string, Timeline>()
  let rows = 0
  let size = rowsPerReplay.first
  for (const route of routes) {
    for (const subject of [...subjectsOn(route)].filter((one) => wanted(route, one)).sort()) {
      const timeline = timelines.get(route) ?? new Timeline()
      timelines.set(route, timeline)
      timeline.subjects.push(subject)
      rows += Math.max(tools.get(route).size, 1)
      if (rows < size) continue
      yield* spansOf(timelines)
      timelines = new Map()
      rows = 0
      size = Math.min(size * 4, rowsPerReplay.most)
    }
  }
  if (timelines.size > 0) yield* spansOf(timelines)
}
