import { hash } from 'node:crypto'

const longestName = 64
const digestLength = 16
const separator = '__'

/** Labels joined by single dots, so that its underscores can only have been dots and the first `__` ends it. */
const plainId = /^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$/

const squeezed = (text: string) => text.replace(/[^A-Za-z0-9-]+/g, '_').replace(/^_|_$/g, '')

/**
 * What a Toolset calls a route's tool or prompt. It follows from the two alone, so no other route can take it over.
 * A short form never has two underscores together, so it is no plain name, and its 80 bits of hash part it from the rest.
 */
export function toolsetToolName(serverId: string, tool: string): string {
  const plain = serverId.replaceAll('.', '_') + separator + tool
  if (plainId.test(serverId) && /^[\w-]+$/.test(tool) && plain.length <= longestName) return plain
  const bits = BigInt(`0x${hash('sha256', JSON.stringify([serverId, tool])).slice(0, 20)}`)
  const room = longestName - digestLength - 1
  const end = squeezed(tool)
  const start = squeezed(serverId).slice(0, Math.max(room - end.length - 1, room / 3))
  return squeezed(`${`${start}_${end}`.slice(0, room)}_${bits.toString(32).padStart(digestLength, '0')}`)
}

/** The route and tool of a plain name. A short form has to be looked up. */
export function readToolsetToolName(name: string): { serverId: string; tool: string } | undefined {
  const end = name.indexOf(separator)
  const [serverId, tool] = [name.slice(0, end).replaceAll('_', '.'), name.slice(end + separator.length)]
  return end > 0 && toolsetToolName(serverId, tool) === name ? { serverId, tool } : undefined
}
