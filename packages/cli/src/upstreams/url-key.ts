import { queryParameter as parameterName } from '@toolplane/model'
import { maskedValue, queryPair, secretParameters } from '@toolplane/model/schemaless'
import { Failure } from '../failure.ts'
import type { KeyFlags } from './api-key.ts'

/** Takes a key out of a URL's query, and leaves the rest as it was written. No message quotes the URL. */
export function takeKeyFromUrl(
  given: string,
  { keyQuery, keyEnv, keyFile }: KeyFlags,
): { url: string; queryParameter?: string; key?: string } {
  const queryParameter = keyQuery ?? secretParameters(given)[0]?.[0]
  if (queryParameter === undefined) return { url: given }
  const { error } = parameterName.safeParse(queryParameter)
  if (error) throw new Failure(`the name of the key's query parameter ${error.issues[0]?.message}`)

  const [, base, query = '', fragment] = /^([^?#]*)(?:\?([^#]*))?(.*)$/s.exec(given) ?? []
  const parts = query.split('&').filter(Boolean)
  const holdsKey = (part: string) => queryPair(part)[0] === queryParameter
  const rest = parts.filter((part) => !holdsKey(part)).join('&')
  const url = `${base}${rest && `?${rest}`}${fragment}`
  const values = parts.filter(holdsKey).map((part) => queryPair(part)[1])
  const [key, second] = new Set(values.filter((value) => value && value !== maskedValue))

  const elsewhere = keyEnv !== undefined || keyFile !== undefined
  const [other = queryParameter] = secretParameters(url)[0] ?? []
  if (second || other !== queryParameter || (key && elsewhere))
    throw new Failure(`a route can send only one key, and the URL holds another in ${other}; remove one`)
  if (!key && !elsewhere)
    throw new Failure(
      `no key is given for ${queryParameter}; put it in the URL, or use --key-env or --key-file`,
    )
  return { url, queryParameter, key }
}
