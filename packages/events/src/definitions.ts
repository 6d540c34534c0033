import { limits, readDefinition } from '@toolplane/model'
import { toolDigest } from '@toolplane/model/fields'
import { chunk } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import type { Bus } from './bus.ts'
import { replyAtLength, requestAtLength } from './long-replies.ts'

/*
 * Stored tool definitions, for services that have no database. An answer is one definition's JSON on each line.
 * It names no digests, since the asker works those out.
 */

const channel = {
  subject: 'toolplane.definitions',
  request: z.array(toolDigest).max(limits.definitionsPerRequest),
}

const bounds = { timeoutMs: 3000, maxBytes: limits.definitionsPerRequest * (limits.toolDefinitionBytes + 1) }

/** Gives JSON by digest, without what is not stored. It rejects if it must ask and gets no answer. */
export type DefinitionReader = (digests: string[]) => Promise<Map<string, string>>

/** Gives the way to stop. */
export const serveDefinitions = (bus: Bus, read: DefinitionReader): (() => void) =>
  replyAtLength(bus, channel, async (digests) => [...(await read(digests)).values()].join('\n'))

/** A digest's text never changes, so what has been read is kept until its room is needed. */
export function definitionReader(
  bus: Bus,
  cacheBytes: number = limits.definitionCacheBytes,
): DefinitionReader {
  const cache = new LRUCache<string, string>({
    maxSize: cacheBytes,
    sizeCalculation: (json, digest) => Buffer.byteLength(json) + digest.length,
  })
  const asking = new Map<string, Promise<Map<string, string>>>()

  async function ask(digests: string[]): Promise<Map<string, string>> {
    const found = new Map<string, string>()
    const answer = await requestAtLength(bus, channel, digests, bounds)
    if (answer === undefined) throw new Error('the answer is longer than any definitions could be')
    for (const line of answer ? answer.split('\n') : []) {
      const { digest, json } = readDefinition(JSON.parse(line)) ?? {}
      if (!digest || !json || !digests.includes(digest)) continue
      found.set(digest, json)
      cache.set(digest, json)
    }
    return found
  }

  return async (digests) => {
    const wanted = [...new Set(digests)]
    // Taken now, since later answers may push these out of the cache.
    const held = wanted.map((digest) => cache.get(digest))
    const unasked = wanted.filter((digest, index) => held[index] === undefined && !asking.has(digest))
    let previous: Promise<unknown> = Promise.resolve()
    // In turn, so that a long list does not fill the connection.
    for (const some of chunk(unasked, limits.definitionsPerRequest)) {
      const answer = previous
        .then(() => ask(some))
        .finally(() => {
          for (const digest of some) asking.delete(digest)
        })
      for (const digest of some) asking.set(digest, answer)
      previous = answer
    }
    const texts = await Promise.all(
      wanted.map((digest, index) => held[index] ?? asking.get(digest)?.then((found) => found.get(digest))),
    )
    return new Map(wanted.flatMap((digest, index) => (texts[index] ? [[digest, texts[index]]] : [])))
  }
}
