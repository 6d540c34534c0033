export const subjectTypes = ['user', 'service_account', 'team', 'group', 'agent', 'anonymous'] as const
export type SubjectType = (typeof subjectTypes)[number]

export const anonymous = 'anonymous'
/** Every person of the main issuer, and of no other. */
export const everyUser = 'user:*'

/** The pattern of the name that a further issuer goes by. */
export const issuerNameForm = '[a-z](?:[-a-z0-9]{0,30}[a-z0-9])?'

export interface Subject {
  type: SubjectType
  id: string
  /** The name of the further issuer whose subject it is. Absent for the main one. */
  issuer?: string
}

const qualifiedType = new RegExp(`^(user|service_account|group)@(${issuerNameForm})$`)

/** Splits at the first colon, since ids such as URLs hold more. */
export function parseSubject(text: string): Subject | undefined {
  if (text === anonymous) return { type: 'anonymous', id: '' }
  const colon = text.indexOf(':')
  const [head, id] = [text.slice(0, colon), text.slice(colon + 1)]
  if (colon <= 0 || !id) return undefined
  const type = subjectTypes.find((candidate) => candidate === head)
  if (type) return type === 'anonymous' ? undefined : { type, id }
  const [, qualified, issuer] = qualifiedType.exec(head) ?? []
  return issuer ? { type: qualified as SubjectType, id, issuer } : undefined
}

export const formatSubject = ({ type, id, issuer }: Subject): string =>
  type === 'anonymous' ? anonymous : `${type}${issuer ? `@${issuer}` : ''}:${id}`

/** Whether it is one person or program, of any issuer. */
export function isCaller(subject: string): boolean {
  const type = parseSubject(subject)?.type
  return (type === 'user' || type === 'service_account') && subject !== everyUser
}

/** Whether `user:*` stands for it, which it does not for a further issuer's people. */
export const isAmongEveryUser = (subject: string): boolean => subject.startsWith('user:')

export const isGroup = (subject: string): boolean => /^group[:@]/.test(subject)

/** A token's groups, as subjects. They are of the same issuer as the subject that holds them. */
export function groupSubjects(holder: string, groups: readonly string[]): string[] {
  const issuer = groups.length > 0 ? parseSubject(holder)?.issuer : undefined
  return groups.map((id) => formatSubject({ type: 'group', id, issuer }))
}
