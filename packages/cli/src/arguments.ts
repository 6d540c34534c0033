import {
  defaultNamespace,
  durationSeconds,
  type Kind,
  kindNames,
  kinds,
  parseSubject,
  splitKey,
} from '@toolplane/model/schemaless'
import { InvalidArgumentError, Option } from 'commander'
import { Failure } from './failure.ts'

export function parseSeconds(text: string): number {
  const seconds = durationSeconds(text)
  if (!seconds) throw new InvalidArgumentError('Give a duration such as 30s, 15m, 2h, 1h30m, 7d or 2w.')
  return seconds
}

export function checkSubject(text: string): string {
  if (parseSubject(text)) return text
  throw new InvalidArgumentError(
    "A subject is user:ID, service_account:CLIENT_ID, team:NAME, group:NAME, agent:ID or anonymous. A further issuer's has its name, as in user@partner:ID.",
  )
}

const withoutPrefix = (word: string) => word.replace(/^tool/, '')

/** `ToolRoute`, `toolroutes`, `route` and `routes` all name one kind. */
export function parseKind(text: string): Kind {
  const word = withoutPrefix(text.toLowerCase().replaceAll('-', ''))
  const found = kindNames.find((kind) =>
    [kind.toLowerCase(), kinds[kind].plural].some((spelling) => withoutPrefix(spelling) === word),
  )
  if (!found) throw new InvalidArgumentError(`The kinds are ${kindSpellings.join(', ')}.`)
  return found
}

export const kindSpellings = kindNames.map((kind) => withoutPrefix(kinds[kind].plural))

export interface NamespaceFlag {
  namespace?: string
}

export const namespaceOption = (description = 'the namespace (default: default)'): Option =>
  new Option('-n, --namespace <name>', description)

/** Reads `NAME` or `NAMESPACE/NAME`. */
export function locate(text: string, flags: NamespaceFlag): { namespace: string; name: string } {
  const { namespace, name } = splitKey(text)
  if (namespace && flags.namespace && namespace !== flags.namespace) {
    throw new Failure(`${text} is not in namespace ${flags.namespace}`)
  }
  return { namespace: namespace || (flags.namespace ?? defaultNamespace), name }
}

/** A bare name is a user's, as it is for `dev token`. */
export const subjectOrUser = (text: string): string =>
  checkSubject(text.includes(':') || text === 'anonymous' ? text : `user:${text}`)

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_535) return Number(text)
  throw new InvalidArgumentError('Give a number from 0 to 65534.')
}
