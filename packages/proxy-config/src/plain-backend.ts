import type { ProxyToolsetsRoute } from './proxy-config.ts'

/** One of Toolplane's own HTTP servers. The proxy would otherwise speak HTTP/2 to it whenever the client does. */
export const plainBackend = (host: string): ProxyToolsetsRoute['backends'] => [
  { host, policies: { http: { version: 'HTTP/1.1' } } },
]
