import { httpUrl } from '@toolplane/model/fields'
import { isSecret, maskedValue, queryPair } from '@toolplane/model/schemaless'
import { type Remote, Unusable } from './listed-server.ts'
import { looksLikeKey, namesKey } from './mask-keys.ts'
import type { Variables } from './variables.ts'

/** Every client sends these by itself. */
const protocolHeaders = /^(accept|content-type|mcp-protocol-version)$/i

function headerKey(header: string, value: string): Remote['key'] {
  if (header.toLowerCase() !== 'authorization') return { value, header }
  const bearer = /^Bearer\s+(.*)$/is.exec(value)?.[1]
  return bearer === undefined ? { value, prefix: '' } : { value: bearer }
}

/** Parts a server's address and headers, with their variables expanded, into a URL and at most one key. */
export function readRemote(
  address: string,
  headers: [name: string, value: string][],
  { holdsKey, missing }: Variables,
): Remote & { notes: string[] } {
  const mayBeKey = (text: string) => holdsKey(text) || looksLikeKey(text)
  const [, base = '', query = ''] = /^([^?#]*)(?:\?([^#]*))?/.exec(address.trim()) ?? []
  const keys: [place: string, key: Remote['key']][] = []
  const notes: string[] = []

  const kept = query.split('&').filter((part) => {
    const [name, value] = queryPair(part)
    if (!isSecret(name, value) && !(value && mayBeKey(part))) return !!part
    if (value === maskedValue) throw new Unusable(`the key in its ${name} parameter is masked`)
    keys.push([name, { value, queryParameter: name }])
    return false
  })
  for (const [name, value] of headers) {
    if (!/^[\w-]+$/.test(name)) throw new Unusable('the name of one of its headers is not valid')
    if (protocolHeaders.test(name) || !value.trim()) continue
    if (namesKey(name) || mayBeKey(value)) keys.push([name, headerKey(name, value.trim())])
    else
      notes.push(
        `the gateway does not add the header ${name}, so the server gets it only from clients that send it`,
      )
  }
  if (keys.length > 1)
    throw new Unusable(
      `a route can send only one key, and it has ${keys.map(([place]) => place).join(' and ')}`,
    )

  const url = base + (kept.length > 0 ? `?${kept.join('&')}` : '')
  const lacking = [...missing].filter((name) => url.includes(`\${${name}}`))
  if (lacking.length > 0) throw new Unusable(`its URL needs ${lacking.join(', ')} to be set`)
  const { error } = httpUrl.safeParse(url)
  if (error) throw new Unusable(`its URL ${error.issues[0]?.message}`)
  const { pathname, search } = new URL(url)
  if (holdsKey(url) || looksLikeKey(pathname + search))
    throw new Unusable(
      'its URL seems to hold a key outside a parameter, which history would keep; if it is none, use `add`',
    )
  return { url, key: keys[0]?.[1], notes }
}
