import { type Bus, type Sighting, sightingChannel } from '@toolplane/events'
import type { Definition } from '@toolplane/model'
import { limits, listedOf, withinArgumentLimit } from '@toolplane/model'
import { takeWhile, uniqBy } from 'es-toolkit'

const timeoutMs = 5000
// Names and definitions each get this much of a NATS message.
const halfMessageBytes = 480_000

function fitting<Item>(items: Item[]): Item[] {
  let room = halfMessageBytes
  return takeWhile(items, (item) => {
    room -= Buffer.byteLength(JSON.stringify(item)) + 1
    return room >= 0
  })
}

/** Sends the digests, then whichever definitions the route service lacks. Says whether it took the list. */
export async function sendSighting(
  bus: Bus,
  route: Pick<Sighting, 'serverId' | 'fingerprint' | 'kind'>,
  listed: Definition[],
  seenAt: number,
): Promise<boolean> {
  const distinct = uniqBy(listed, ({ name, digest }) => digest ?? ` ${name}`).slice(0, limits.toolsPerRoute)
  const tools = fitting(withinArgumentLimit(distinct.map(listedOf)))
  const unsent = new Map(distinct.map(({ digest, json }) => [digest, json]))
  let definitions: string[] = []
  for (;;) {
    const sighting = { ...route, ageMs: performance.now() - seenAt, tools, definitions }
    const { taken, missing } = await bus.request(sightingChannel, sighting, timeoutMs)
    const wanted = missing.filter((digest) => unsent.has(digest))
    definitions = fitting(wanted.flatMap((digest) => unsent.get(digest) ?? []))
    if (definitions.length === 0) return taken
    for (const digest of wanted.slice(0, definitions.length)) unsent.delete(digest)
  }
}
