import { type Bus, sightingChannel } from '@toolplane/events'
import { limits, shortHash } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { takeWhile, uniq } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import type { Question } from './question.ts'

export type ReportSighting = (route: Pick<Question, 'server' | 'fingerprint'>, names: string[]) => void

const quietMs = 5000
const mostRoutes = 20_000
const messageBytes = 900_000

/** Tells the route service of a list that differs from the last one it took. Nothing waits for that. */
export function sightingReporter(bus: Bus, log: Logger): ReportSighting {
  const routes = new LRUCache<string, { sentAt: number; accepted?: string }>({ max: mostRoutes })
  return ({ server, fingerprint }, names) => {
    const last = routes.get(server)
    if (names.length === 0 || (last && performance.now() - last.sentAt < quietMs)) return
    const digest = shortHash(JSON.stringify([fingerprint, names]))
    if (digest === last?.accepted) return
    const state = { ...last, sentAt: performance.now() }
    routes.set(server, state)

    let room = messageBytes
    const offered = uniq(names)
      .slice(0, limits.toolsPerRoute)
      .map((name) => ({ name }))
    const tools = takeWhile(offered, (tool) => {
      room -= Buffer.byteLength(JSON.stringify(tool)) + 1
      return room >= 0
    })
    bus.request(sightingChannel, { serverId: server, fingerprint, tools }, quietMs).then(
      (accepted) => {
        if (accepted) state.accepted = digest
      },
      (err) => log.debug({ err, server }, 'a sighting was not heard'),
    )
  }
}
