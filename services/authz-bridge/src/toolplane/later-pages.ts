import type { DefinitionReader } from '@toolplane/events/definitions'
import { type Definition, mcpObject } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import pTimeout from 'p-timeout'
import type { Lease } from './lease.ts'
import type { Question } from './question.ts'

/** The tools that belong in a list beside those of its first page. It does not throw. */
export type LaterPages = (question: Question, firstPage: string[]) => Promise<Definition[]>

// The proxy gives the hook ten seconds, and the decision is still to come.
const patienceMs = 4000

/** The proxy drops an upstream's cursor, so the rest of a list comes from what probes have found. */
export const laterPages =
  (lastIndex: Lease['lastIndex'], read: DefinitionReader, log: Logger): LaterPages =>
  async ({ server, fingerprint }, firstPage) => {
    const route = lastIndex()?.routes.get(mcpObject(server))?.indexed
    if (!route?.paged || route.fingerprint !== fingerprint) return []
    const listed = new Set(firstPage)
    const later = route.paged.filter(([name]) => !listed.has(name))
    try {
      const texts = await pTimeout(read(later.map(([, digest]) => digest)), { milliseconds: patienceMs })
      return later.flatMap(([name, digest]) => {
        const json = texts.get(digest)
        return json ? { name, digest, json } : []
      })
    } catch (err) {
      log.warn(
        { err, server },
        'a list has only its first page, since no route service gives the definitions',
      )
      return []
    }
  }
