import { changeEventsInSteps } from '@toolplane/events'
import { limits, type Revision } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import type { Queries } from '@toolplane/store'
import { readCoverage } from '@toolplane/store/queries/decisions-coverage'
import { readLogAfter } from '@toolplane/store/queries/decisions-follow'
import { revisionsAfter } from '@toolplane/store/queries/revisions-after'
import { changesRequests, type Place, type Topic } from '@toolplane/store/queries/webhook-cursors'
import { gapEvent, logEvent, requestEvents, type WebhookEvent } from './events.ts'

export interface Item {
  event: WebhookEvent
  /** Where the cursor goes once this is sent. */
  place: Place
  /** How many events it says are lost. */
  lost?: number
}

export interface Page {
  items: Item[]
  next: Place
}

export const beginning: Place = { position: 0, revisionId: null, part: 0, time: new Date(0) }

/** For a cursor that is not of this history or log, as after a restore of some tables. What was sent is not known. */
const startOver: Page = { items: [], next: beginning }

async function readDecisions(db: Queries, from: Place, end: Place): Promise<Page> {
  const at = (position: number, time: string | Date) => ({ ...beginning, position, time: new Date(time) })
  const read = await readLogAfter(db, from.position, limits.webhookBatchEvents)
  if (from.position > read.head) return startOver
  // Another sender has moved the cursor since `end` was read.
  if (from.position > end.position) return { items: [], next: at(from.position, from.time) }
  const through = Math.min(read.position, end.position)
  const items = read.entries
    .filter(({ position }) => position <= through)
    .map((entry): Item => {
      const event = logEvent(entry)
      return { event, place: at(entry.position, event.time) }
    })
  // A batch that was stored twice leaves unused positions too, so these are lost only if retention has come this far.
  const lost = through - from.position - items.length
  const reachesFrom = lost > 0 && (await readCoverage(db, {})).reachesFrom
  if (reachesFrom && new Date(reachesFrom) > from.time) {
    const event = gapEvent(from.position, { from: from.time.toISOString(), to: reachesFrom, count: lost })
    const before = (items[0]?.place.position ?? through + 1) - 1
    items.unshift({ event, place: at(before, from.time), lost })
  }
  return { items, next: at(through, items.at(-1)?.place.time ?? from.time) }
}

async function readHistory(
  db: Queries,
  { position, revisionId, part, time }: Place,
  end: Place,
  eventsOf: (revision: Revision) => WebhookEvent[] | Promise<WebhookEvent[]>,
): Promise<Page> {
  const revisions = await revisionsAfter(db, { number: position, id: revisionId ?? undefined }, end.position)
  if (!revisions) return startOver
  const items: Item[] = []
  let last: Place = { position, revisionId, part, time }
  for (const revision of revisions) {
    const events = await eventsOf(revision)
    const whole = { position: revision.number, revisionId: revision.id, part: 0, time: revision.time }
    for (const [index, event] of events.entries()) {
      const place = index + 1 === events.length ? whole : { ...last, part: index + 1 }
      if (index >= last.part) items.push({ event, place })
    }
    last = whole
  }
  return { items, next: last }
}

/** The next events after `from`, in order, and none past `end`. */
export const readTopic: Record<Topic, (db: Queries, from: Place, end: Place) => Promise<Page>> = {
  decisions: readDecisions,
  changes: (db, from, end) =>
    readHistory(db, from, end, (revision) => inSteps(changeEventsInSteps(revision))),
  requests: async (db, from, end) =>
    from.position < end.position && !(await changesRequests(db, from.position, end.position))
      ? { items: [], next: end }
      : readHistory(db, from, end, requestEvents),
}
