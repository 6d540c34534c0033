import type { Change, ChangeAction, Revision } from '@toolplane/model'
import { actionOf, atOnce, mapTexts, maskText, type Steps } from '@toolplane/model'
import { z } from 'zod'
import type { Channel } from './bus.ts'
import { changeStream } from './streams.ts'

type ChangedObject = Omit<Change, 'before'> & { action: ChangeAction }

/** A CloudEvent with one part of a revision. Most revisions have one part. */
const changeEvent = z.object({
  specversion: z.literal('1.0'),
  type: z.literal('dev.toolplane.revision.v1'),
  source: z.string(),
  id: z.string(),
  time: z.string(),
  datacontenttype: z.literal('application/json'),
  /** The distributed tracing extension of CloudEvents. */
  traceparent: z.string().optional(),
  data: z.object({
    revision: z.int(),
    /** Tells apart two revisions that got the same number, before and after a restore from backup. */
    revisionId: z.string(),
    parentId: z.string(),
    actor: z.string(),
    reason: z.string().optional(),
    part: z.int(),
    parts: z.int(),
    /** A key in a URL was left out, so `changes` are not what is stored. */
    masked: z.literal(true).optional(),
    changes: z.custom<ChangedObject[]>(Array.isArray),
  }),
})

export type ChangeEvent = z.infer<typeof changeEvent>

export const changeChannel: Channel<ChangeEvent> = { subject: changeStream.subjects[0], schema: changeEvent }

const partBytes = 256 * 1024

function masked(data: ChangeEvent['data']): ChangeEvent['data'] {
  const shown = mapTexts(data, maskText)
  return shown === data ? data : { ...shown, masked: true }
}

/** A revision is cut alike as it was written and as it is read back, so one replica can send what another began. */
export function* changeEventsInSteps(revision: Revision): Steps<ChangeEvent[]> {
  const parts: ChangedObject[][] = []
  let room = 0
  for (const change of revision.changes) {
    const { kind, namespace, name, after } = change
    const actor = change.actor === revision.actor ? undefined : change.actor
    const changed = { kind, namespace, name, actor, after, action: actionOf(change) }
    const bytes = Buffer.byteLength(JSON.stringify(changed))
    if (bytes > room) {
      parts.push([])
      room = partBytes
      yield
    }
    parts.at(-1)?.push(changed)
    room -= bytes
  }
  const { number, id, parentId, time, actor, reason, traceparent } = revision
  const eventOf = (changes: ChangedObject[], index: number): ChangeEvent => ({
    specversion: '1.0',
    type: 'dev.toolplane.revision.v1',
    source: '/toolplane/route-service',
    id: `${id}-${index + 1}`,
    time: time.toISOString(),
    datacontenttype: 'application/json',
    traceparent,
    data: masked({
      revision: number,
      revisionId: id,
      parentId,
      actor,
      reason,
      part: index + 1,
      parts: parts.length,
      changes,
    }),
  })
  const events: ChangeEvent[] = []
  for (const [index, changes] of parts.entries()) {
    events.push(eventOf(changes, index))
    yield
  }
  return events
}

export const toChangeEvents = (revision: Revision): ChangeEvent[] => atOnce(changeEventsInSteps(revision))
