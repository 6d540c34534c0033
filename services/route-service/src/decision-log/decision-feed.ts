import { EventEmitter } from 'node:events'
import type { Decision, DecisionFilter } from '@toolplane/api'
import { searchedArgument, searchedTexts, splitKey } from '@toolplane/model'
import { startWorker } from '@toolplane/service-kit'
import {
  type LogEntry,
  readLogEntries,
  readLogPosition,
  skipTrimmed,
} from '@toolplane/store/queries/decisions-follow'
import type { Context } from '../context.ts'
import type { EventStream } from '../events/event-stream.ts'
import { sharedReads } from '../events/open-streams.ts'
import type { Rights } from '../http/rights.ts'
import { gapFor, shownTo } from './visibility.ts'

const entriesPerRead = 500

export interface DecisionSubscription extends DecisionFilter {
  rights: Rights
  namespaces: 'all' | string[]
  /** An event's id. Absent: from now. */
  after?: string
}

function matcher({ namespaces, verdict, ...filter }: DecisionSubscription): (decision: Decision) => boolean {
  const visible = namespaces === 'all' ? undefined : new Set(namespaces)
  const texts = searchedTexts(filter)
  const argument = filter.argument && searchedArgument(filter.argument)
  return (decision) =>
    (!visible || visible.has(splitKey(decision.route ?? '').namespace)) &&
    (!verdict || decision.allowed === (verdict === 'allowed')) &&
    (!argument || decision.arguments?.[argument[0]] === argument[1]) &&
    texts.every(([field, text]) => decision[field] === text)
}

/** Follows the log in Postgres, so a subscriber gets what any replica stored, once, and can resume on another. */
export function decisionFeed({ database: { db }, follower, log }: Context) {
  const shared = sharedReads<LogEntry[]>()
  const news = new EventEmitter<{ stored: [] }>().setMaxListeners(0)
  let head = 0

  const poller = startWorker({ task: 'follow decisions', log, everyMs: 200 }, async () => {
    if (news.listenerCount('stored') === 0) return
    const position = await readLogPosition(db)
    if (position === head) return
    // A role revoked before these decisions were stored must be known before they are sent.
    await follower.catchUp()
    head = position
    news.emit('stored')
  })

  async function feed(stream: EventStream, subscription: DecisionSubscription): Promise<void> {
    const { after, rights } = subscription
    const matches = matcher(subscription)
    let position = after === undefined ? await readLogPosition(db) : Number(after)
    news.on('stored', stream.wake)
    stream.onEnd(() => news.off('stored', stream.wake))
    await stream.send({ event: 'ready', id: String(position), data: {} })

    for (; ; await stream.woken()) {
      const end = position > head ? await readLogPosition(db) : position
      if (end < position) {
        position = end
        await stream.send({ event: 'reset', id: String(position), data: {} })
      }
      while (position < head) {
        stream.signal.throwIfAborted()
        const [from, through] = [position, Math.min(head, position + entriesPerRead)]
        const entries = await shared(`${from} ${through}`, () => readLogEntries(db, from, through))
        for (const entry of entries) {
          const id = String(entry.position)
          if ('gap' in entry) await stream.send({ event: 'gap', id, data: gapFor(rights, entry.gap) })
          else if (matches(entry.decision))
            await stream.send({ event: 'decision', id, data: shownTo(rights, entry.decision) })
        }
        position = entries.length > 0 ? through : Math.max(through, await skipTrimmed(db, through, head))
      }
    }
  }

  return { feed, stop: poller.stop }
}
