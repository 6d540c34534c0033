import { z } from 'zod'
import { durationSeconds } from '../duration.ts'
import { limits } from '../limits.ts'
import { plainMessage } from '../plain-message.ts'
import { everyUser, parseSubject, type SubjectType } from '../subjects.ts'
import { subjectSlip } from './slip-marks.ts'

// Every schema that checks what people write is built on this file. One with a message of its own keeps it.
z.config({ customError: plainMessage })

const label = '[a-z0-9]([-a-z0-9]*[a-z0-9])?'

export const namespaceName = z
  .string()
  .max(63)
  .regex(new RegExp(`^${label}$`), 'must be lower-case letters, digits and inner hyphens')

export const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${label}(\\.${label})*$`), 'must be lower-case letters, digits, inner hyphens and dots')

export const serverId = z
  .string()
  .max(317)
  .regex(/^[A-Za-z0-9][A-Za-z0-9._-]*$/, 'must be letters, digits, dots, hyphens and underscores')

export const agentId = z
  .string()
  .min(1)
  .max(limits.subjectLength)
  .refine((id) => id !== '*', 'must name one agent; there is no wildcard')

export const printable = z.string().regex(/^[\x21-\x7e]{1,256}$/, 'must be printable ASCII with no space')

export const reason = z.string().max(limits.reasonLength).describe('Why, for those who review access.')

export const globs = z.array(z.string().max(limits.globLength)).max(limits.globsPerList)

export const toolDigest = z.string().regex(/^[0-9a-f]{64}$/, 'must be the 64 hex digits of a digest')

export const stringMap = z.record(z.string(), z.string())

/** A time without a zone means different moments to different people, so it is refused. */
export const timestamp = z.iso.datetime({
  offset: true,
  error: 'must be a time with its zone, such as 2030-01-01T00:00:00Z',
})

export const duration = (mostSeconds: number) =>
  z
    .string()
    .max(32)
    .refine((text) => durationSeconds(text) >= 1, 'must be a duration such as 30s, 15m, 1h30m or 7d')
    .refine((text) => durationSeconds(text) <= mostSeconds, `must be at most ${mostSeconds / 86_400}d`)

const forms: Record<SubjectType, string> = {
  user: 'user:ID',
  service_account: 'service_account:CLIENT_ID',
  team: 'team:NAME',
  group: 'group:NAME',
  agent: 'agent:ID',
  anonymous: 'anonymous',
}

function subjectProblem(text: string, types: SubjectType[], allowEveryUser: boolean): string | undefined {
  const parsed = parseSubject(text)
  if (!parsed || !types.includes(parsed.type)) {
    return `must be one of ${types.map((type) => forms[type]).join(', ')}`
  }
  if (parsed.id !== parsed.id.trim()) return 'must have no space around its id'
  if (parsed.id === '*' && !(allowEveryUser && text === everyUser)) return 'cannot be a wildcard here'
  if (parsed.type === 'team' && !objectName.safeParse(parsed.id).success) {
    return 'must name a Team: lower-case letters, digits, inner hyphens and dots'
  }
  return undefined
}

/** A slip that led to the problem is named with it. */
function causeOf(text: string, problem: string): string {
  const slip = text.length <= limits.subjectLength && subjectSlip(text)
  return slip ? `${problem}; it ${slip}` : problem
}

export const subject = (types: SubjectType[], { allowEveryUser = false } = {}) =>
  z
    .string()
    .max(limits.subjectLength)
    .superRefine((text, context) => {
      const message = subjectProblem(text, types, allowEveryUser)
      if (message) context.addIssue({ code: 'custom', message: causeOf(text, message) })
    })
    .describe(
      `One of ${[...types.map((type) => forms[type]), ...(allowEveryUser ? [everyUser] : [])].join(', ')}. A further issuer's has its name, as in user@partner:ID.`,
    )

/** Never quotes the URL, which may hold a password. */
function urlProblem(text: string): string | undefined {
  const authority = /^https?:\/\/([^/?#]*)/.exec(text)?.[1]
  if (authority === undefined) return 'must start with http:// or https://'
  // URL parsers disagree about these, and the proxy must reach the host that was checked here.
  if (authority === '' || authority.startsWith(':')) return 'has no host'
  if (/[\p{Cc}\\]/u.test(text)) return 'must not hold a control character or a backslash'
  if (authority.includes('@')) return 'must not hold a user name or password, which history would keep'
  if (/%(?![0-9a-f]{2})/i.test(text)) return 'has a % that is not followed by two hex digits'
  if (!URL.canParse(text)) return 'has an invalid host or port'
  const { hostname, port } = new URL(text)
  if (!/^([a-z0-9._-]+|\[[0-9a-f:]+\])$/.test(hostname)) return 'has an invalid host'
  return port === '0' ? 'has port 0; a port is from 1 to 65535' : undefined
}

export const httpUrl = z
  .string()
  .max(limits.urlLength)
  .superRefine((text, context) => {
    const message = urlProblem(text)
    if (message) context.addIssue({ code: 'custom', message })
  })
