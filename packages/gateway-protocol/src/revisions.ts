// The revisions of MCP that a route speaks.

/** From this revision on, MCP has no sessions, and a server asks for input in a result. */
export const modernVersion = '2026-07-28'
export const lastLegacyVersion = '2025-11-25'
export const legacyVersions = ['2024-11-05', '2025-03-26', '2025-06-18', lastLegacyVersion]

/** The param that a request repeats in `Mcp-Name`. */
export const namingParams: ReadonlyMap<string, string> = new Map([
  ['tools/call', 'name'],
  ['prompts/get', 'name'],
  ...['read', 'subscribe', 'unsubscribe'].map((verb) => [`resources/${verb}`, 'uri'] as const),
  ...['get', 'update', 'cancel'].map((verb) => [`tasks/${verb}`, 'taskId'] as const),
])

const wrapped = /^=\?base64\?(.*)\?=$/

export const encodeHeader = (value: string): string =>
  /^ | $|[^ -~]/.test(value) || wrapped.test(value)
    ? `=?base64?${Buffer.from(value).toString('base64')}?=`
    : value

export const decodeHeader = (value: string): string =>
  value.replace(wrapped, (_, base64: string) => Buffer.from(base64, 'base64').toString())
