export const subjectTypes = ['user', 'service_account', 'team', 'group', 'agent', 'anonymous'] as const
export type SubjectType = (typeof subjectTypes)[number]

export const anonymous = 'anonymous'
export const everyUser = 'user:*'

export interface Subject {
  type: SubjectType
  id: string
}

/** Splits at the first colon, since ids such as URLs hold more. */
export function parseSubject(text: string): Subject | undefined {
  if (text === anonymous) return { type: 'anonymous', id: '' }
  const colon = text.indexOf(':')
  const type = subjectTypes.find((candidate) => candidate === text.slice(0, colon))
  const id = text.slice(colon + 1)
  return colon > 0 && type && type !== 'anonymous' && id ? { type, id } : undefined
}

export const isGroup = (subject: string): boolean => /^group[:@]/.test(subject)

export const formatSubject = ({ type, id }: Subject): string =>
  type === 'anonymous' ? anonymous : `${type}:${id}`
