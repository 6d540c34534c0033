import type { z } from 'zod'
import { someOf } from './some-of.ts'

type Issue = z.core.$ZodRawIssue

const types: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'a mapping',
  record: 'a mapping',
}

const formats: Record<string, string> = {
  url: 'a URL',
  uuid: 'a UUID',
  datetime: 'a time such as 2030-01-01T00:00:00Z',
  date: 'a date such as 2030-01-01',
  ipv4: 'an IPv4 address',
  ipv6: 'an IPv6 address',
}

const units: Record<string, string> = { string: 'character', array: 'item' }

function typeMessage({ expected, input }: Issue & { code: 'invalid_type' }): string {
  if (input === undefined) return 'is required'
  if (input === null) return 'has no value; give it one or remove it'
  // YAML reads 123 and true as other types than text.
  const hint = expected === 'string' && typeof input !== 'object' ? '; put it in quotes' : ''
  return types[expected] ? `must be ${types[expected]}${hint}` : 'is not allowed here'
}

function boundMessage(issue: Issue & { code: 'too_small' | 'too_big' }): string {
  const [bound, within, strictly] =
    issue.code === 'too_small'
      ? [issue.minimum, 'at least', 'more than']
      : [issue.maximum, 'at most', 'less than']
  const relation = issue.exact ? 'exactly' : issue.inclusive === false ? strictly : within
  const amount = `${relation} ${bound.toLocaleString('en')}`
  const unit = units[issue.origin]
  if (!unit) return `must be ${amount}`
  return amount === 'at least 1'
    ? 'must not be empty'
    : `must have ${amount} ${unit}${bound === 1 ? '' : 's'}`
}

const choiceMessage = (values: readonly unknown[]): string =>
  `must be ${values.length > 1 ? 'one of ' : ''}${values.map(String).join(', ')}`

/** What is wrong with a value, in words that follow its field's name. It never quotes the value, which may be a secret. */
export function plainMessage(issue: Issue): string {
  switch (issue.code) {
    case 'invalid_type':
      return typeMessage(issue)
    case 'too_small':
    case 'too_big':
      return boundMessage(issue)
    case 'invalid_value':
      return choiceMessage(issue.values)
    case 'invalid_format':
      return formats[issue.format] ? `must be ${formats[issue.format]}` : 'is not in the right form'
    case 'unrecognized_keys':
      return `does not take ${someOf(issue.keys)}`
    case 'invalid_key':
      return `has a name that ${issue.issues[0]?.message ?? 'is not allowed'}`
    case 'invalid_union':
      return Array.isArray(issue.options)
        ? choiceMessage(issue.options)
        : 'has none of the forms that it may take'
    default:
      return 'is not valid'
  }
}
