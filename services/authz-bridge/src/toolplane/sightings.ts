import { setTimeout as sleep } from 'node:timers/promises'
import type { Bus, Sighting } from '@toolplane/events'
import type { Logger } from '@toolplane/service-kit'
import { LRUCache } from 'lru-cache'
import type { ToolList } from '../request/tool-list.ts'
import type { ChangedTools } from './changed-tools.ts'
import type { Question } from './question.ts'
import { sendSighting } from './send-sighting.ts'
import type { Verdicts } from './source.ts'

/** Of tools, unless it has a kind. */
type Sighted = Pick<ToolList, 'id' | 'names' | 'definitions'> & Pick<Sighting, 'kind'>

/** Says whether the catalog took the list. It does not throw. */
export type ReportSighting = (
  question: Pick<Question, 'server' | 'fingerprint' | 'refresh'>,
  list: Sighted,
  pins: Verdicts['pins'],
) => Promise<boolean>

interface Turn {
  /** When the last sighting was sent, or the one that waits will be. */
  sendAt: number
  taken?: { list: string; pins: Verdicts['pins']; until: number }
}

const quietMs = 5000
// A probe may have changed the catalog since, which a route without pins does not hear of.
const rememberedMs = 60_000
const mostRoutes = 20_000

/** Tells the route service of a list that differs from the last one it took. One list a route may wait its turn. */
export function sightingReporter(bus: Bus, changed: ChangedTools, log: Logger): ReportSighting {
  const turns = new LRUCache<string, Turn>({ max: mostRoutes })
  return async ({ server, fingerprint, refresh }, list, pins) => {
    const seenAt = performance.now()
    // A refresh has turns of its own, so that traffic cannot keep it waiting.
    const key = refresh ? `${server} refresh` : `${server} ${list.kind}`
    const turn = turns.get(key) ?? { sendAt: -Infinity }
    const { taken } = turn
    const id = fingerprint + list.id
    const known = taken?.list === id && taken.pins === pins && seenAt < taken.until && !changed.on(server)
    if (!refresh && (known || list.names.length === 0)) return true
    if (turn.sendAt > seenAt) return false
    turn.sendAt = Math.max(seenAt, turn.sendAt + quietMs)
    turn.taken = undefined
    turns.set(key, turn)
    try {
      await sleep(turn.sendAt - seenAt, undefined, { ref: false })
      const listed = list.definitions()
      if (!(await sendSighting(bus, { serverId: server, fingerprint, kind: list.kind }, listed, seenAt)))
        return false
      turn.taken = { list: id, pins, until: performance.now() + rememberedMs }
      if (!list.kind) changed.settle(server, listed, seenAt)
      return true
    } catch (err) {
      log.debug({ err, server }, 'a sighting was not heard')
      return false
    }
  }
}
