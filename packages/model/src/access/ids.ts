import { isGlob } from '../glob.ts'
import { shortHash } from '../hash.ts'
import { everyUser, parseSubject, type Subject } from '../subjects.ts'

// What OpenFGA refuses or reads as syntax, the escape character itself, and unpaired surrogates.
const unsafeInGlob = /[\p{Cc}\p{Cs} :#%]/gu
const unsafeInName = /[\p{Cc}\p{Cs} :#%*?]/gu

function escapeUnit(character: string): string {
  const hex = character.charCodeAt(0).toString(16).toUpperCase()
  return hex.length > 2 ? `%u${hex}` : `%${hex.padStart(2, '0')}`
}

/** No escape starts with `%h`, so a hashed id cannot equal a plain one. */
function encode(text: string, maxBytes: number, unsafe = unsafeInName): string {
  const escaped = text.replace(unsafe, escapeUnit)
  return Buffer.byteLength(escaped) <= maxBytes ? escaped : `%h${shortHash(escaped)}`
}

// An object holds 256 characters, which `tool:<server>/<name>` fills exactly.
const serverBytes = 100
const toolBytes = 150
const idBytes = 230
const qualifiedIdBytes = 195

export const platformObject = 'platform:toolplane'

export const mcpObject = (serverId: string): string => `mcp:${encode(serverId, serverBytes)}`

export const toolObject = (serverId: string, tool: string): string =>
  `tool:${encode(serverId, serverBytes)}/${encode(tool, toolBytes)}`

/** A grant's entry. Its `*` and `?` stay as they are, while those in a tool's own name are escaped. */
export const entryObject = (serverId: string, entry: string): string =>
  isGlob(entry)
    ? `tool:${encode(serverId, serverBytes)}/${encode(entry, toolBytes, unsafeInGlob)}`
    : toolObject(serverId, entry)

export const termsObject = (serverId: string, id: string): string =>
  `terms:${encode(serverId, serverBytes)}/${id}`

export const configObject = (fingerprint: string): string => `config:${encode(fingerprint, idBytes)}`

/** One caller, agent, team or group. An id of `*` is escaped, so a token cannot claim to be everyone. */
export function subjectObject({ type, id, issuer }: Subject): string {
  if (type === 'anonymous') return 'anonymous:caller'
  if (!issuer) return `${type}:${encode(id, idBytes)}`
  // No escape starts with `%@`. A further issuer's people have a type of their own, or `user:*` would hold them.
  return `${type === 'user' ? 'federated_user' : type}:%@${issuer}/${encode(id, qualifiedIdBytes)}`
}

export const agentObject = (id: string): string => subjectObject({ type: 'agent', id })

/** A manifest's subject as the user of a tuple. */
export function granteeOf(text: string): string {
  if (text === everyUser) return text
  const subject = parseSubject(text)
  if (!subject) throw new Error(`not a subject: ${text}`)
  const object = subjectObject(subject)
  return subject.type === 'team' || subject.type === 'group' ? `${object}#member` : object
}
