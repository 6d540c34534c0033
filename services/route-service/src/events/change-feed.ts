import { changeEventsInSteps } from '@toolplane/events'
import { type Revision, shortHash } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { readHead } from '@toolplane/store'
import { type RevisionMark, revisionsAfter } from '@toolplane/store/queries/revisions-after'
import { throttle } from 'es-toolkit'
import type { Context } from '../context.ts'
import type { EventStream } from './event-stream.ts'
import { sharedReads } from './open-streams.ts'

const statusEveryMs = 250

/**
 * An event's id is the last revision sent whole. Within a split revision it goes on with that one's id, the parts
 * sent, and a digest of the namespaces seen, since they decide how a revision is split.
 */
export const changeEventId = /^\d{1,15}(:[\da-f-]{36})?(\/[\da-f-]{36}:[\w-]{1,64}:\d{1,6})?$/

export interface Subscription {
  namespaces: 'all' | string[]
  /** An event's id, or a revision's number. Absent: from now. */
  after?: string
  status?: boolean
}

const idOf = ({ number, id }: RevisionMark) => (id ? `${number}:${id}` : String(number))

export function changeFeed({ database: { db }, follower, rollout, onRevision }: Context) {
  const shared = sharedReads<Revision[] | undefined>()

  function readAfter(mark: RevisionMark) {
    // No further than the world, which is what knows of a revoked role.
    const { revision, objects } = follower.world
    return shared(`${idOf(mark)} ${objects.version}`, () => revisionsAfter(db, mark, revision))
  }

  async function present(): Promise<RevisionMark> {
    const { revision, revisionId } = await readHead(db)
    return { number: revision, id: revisionId }
  }

  return async (stream: EventStream, { namespaces, after, status }: Subscription): Promise<void> => {
    const visible = namespaces === 'all' ? undefined : new Set(namespaces)
    const view = shortHash(JSON.stringify(namespaces))
    const [whole = '', partly = ''] = after?.split('/') ?? []
    const [number, id] = whole.split(':')
    let mark = after === undefined ? await present() : { number: Number(number), id }
    let statusChanged = false

    async function sendRevision(revision: Revision): Promise<void> {
      const changes = revision.changes.filter(({ namespace }) => !visible || visible.has(namespace))
      // A reason is written about the whole revision, and may name what a tenant cannot see.
      const reason = changes.length === revision.changes.length ? revision.reason : undefined
      const split = `${revision.id}:${view}:`
      const sent = partly.startsWith(split) ? Number(partly.slice(split.length)) : 0
      const events = await inSteps(changeEventsInSteps({ ...revision, reason, changes }))
      for (const event of events.slice(sent)) {
        const { part, parts } = event.data
        const id = part === parts ? idOf(revision) : `${idOf(mark)}/${split}${part}`
        await stream.send({ event: 'change', id, data: event })
      }
    }

    stream.onEnd(onRevision(stream.wake))
    if (status) {
      const noteStatus = throttle(
        () => {
          statusChanged = true
          stream.wake()
        },
        statusEveryMs,
        { signal: stream.signal },
      )
      rollout.events.on('change', noteStatus)
      stream.onEnd(() => rollout.events.off('change', noteStatus))
    }
    await stream.send({ event: 'ready', id: after ?? idOf(mark), data: { revision: mark.number } })

    for (let checked: number | undefined; ; await stream.woken()) {
      while (checked !== follower.world.objects.version) {
        stream.signal.throwIfAborted()
        const { version } = follower.world.objects
        const revisions = await readAfter(mark)
        if (!revisions) {
          mark = await present()
          await stream.send({ event: 'reset', id: idOf(mark), data: { revision: mark.number } })
        }
        for (const revision of revisions ?? []) {
          await sendRevision(revision)
          mark = { number: revision.number, id: revision.id }
        }
        if (revisions?.length === 0 || mark.number === follower.world.revision) checked = version
      }
      if (statusChanged) {
        statusChanged = false
        await stream.send({ event: 'status', data: {} })
      }
    }
  }
}
