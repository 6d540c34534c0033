import { sortBy, unionBy } from 'es-toolkit'
import { expiryOf } from '../access/derive.ts'
import type { AccessRow, AccessSpan, Note } from '../api/access.ts'
import type { Change } from '../resources/stored.ts'
import type { World } from '../state/world.ts'
import { notesOn } from './notes.ts'
import { reachOf } from './reach.ts'
import { RouteAccess } from './route-access.ts'

export interface Step {
  revision: number
  time: number
  changes: Omit<Change, 'before'>[]
}

interface Span extends AccessRow {
  from: number
  until: number
}

/** One route's access over time. Between revisions it can only end, and each grant says when. */
class Timeline {
  readonly spans: Span[] = []
  #running = new Map<string, Span>()

  observe(access: RouteAccess, end: number): void {
    const { now } = access.moment
    const running = new Map<string, Span>()
    const tools = access.tools()
    for (const row of access.subjects().flatMap((subject) => access.rows({ subject }, tools))) {
      const id = JSON.stringify([row.subject, row.tool])
      const until = Math.min(end, Math.max(...row.via.map((via) => expiryOf(via) ?? Infinity)))
      let span = this.#running.get(id)
      if (span && span.until >= now) {
        span.via = unionBy(row.via, span.via, ({ grant, holder }) => `${grant} ${holder}`)
        span.until = until
      } else {
        span = { ...row, from: now, until }
        this.spans.push(span)
      }
      running.set(id, span)
    }
    for (const [id, span] of this.#running) if (!running.has(id)) span.until = Math.min(span.until, now)
    this.#running = running
  }
}

/** Each stretch of time in which someone could call a tool of these routes. It moves `world` through the steps. */
export function accessDuring(
  world: World,
  steps: Step[],
  routes: string[],
  period: { from: number; to: number },
): { spans: AccessSpan[]; notes: Note[] } {
  const timelines = new Map(routes.map((route) => [route, new Timeline()]))
  const notes = new Map<string, Note>()
  const observe = (keys: Iterable<string>, now: number) => {
    for (const key of keys) {
      const timeline = timelines.get(key)
      if (!timeline) continue
      const access = new RouteAccess({ world, now }, key)
      timeline.observe(access, period.to)
      for (const note of access.route ? notesOn(access) : []) notes.set(note.message, note)
    }
  }
  observe(routes, period.from)
  for (const { revision, time, changes } of steps)
    observe(reachOf(world, world.apply(revision, changes)).routes, time)
  const iso = (time: number) => new Date(time).toISOString()
  const spans = [...timelines.values()]
    .flatMap((timeline) => sortBy(timeline.spans, ['subject', 'tool', 'from']))
    .map((span) => ({ ...span, from: iso(span.from), until: iso(span.until) }))
  return { spans, notes: [...notes.values()] }
}
