interface Refusal {
  document?: number
  object?: string
  field?: string
  message: string
}

/** Where a manifest or a request keeps what someone typed, which tells them nothing. */
const wrapping =
  /^(spec\.(upstream\.external\.|toolFilter\.)?|metadata\.(?=name)|(querystring|params|body)\.)/

const names = new Map([
  ['url', 'URL'],
  ['toolGatewayRef.name', 'gateway'],
  ['toolGatewayRef.namespace', "gateway's namespace"],
  ['expiresAt', 'expiry'],
  ['toRevision', 'revision'],
])

/** A fault in what was typed into a form or a command, by someone who never saw the manifest that was made of it. */
export function describeTypedFault({ document, object, field = '', message }: Refusal): string {
  if (!wrapping.test(field)) return [object, field, message].filter(Boolean).join(': ')
  const path = field.replace(wrapping, '')
  const [, list, index] = /^(.+)\[(\d+)\]$/.exec(path) ?? []
  const what = list ? `${list}, entry ${Number(index) + 1}` : (names.get(path) ?? path)
  // With no document it is about a stored object, as in a rollback.
  return [!document && object, what, message].filter(Boolean).join(': ')
}
