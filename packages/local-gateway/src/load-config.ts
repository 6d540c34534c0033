import { readFile } from 'node:fs/promises'
import {
  credentialFilesOf,
  jwtAuthOf,
  mcpRoutesOf,
  notFoundAuthzOf,
  type ProxyConfig,
  type ProxyCors,
  type ProxyExtAuthz,
  type ProxyRoute,
  providersOf,
  proxyConfig,
} from '@toolplane/proxy-config'
import { memoize } from 'es-toolkit'
import { z } from 'zod'
import { type Authenticate, authenticator } from './authenticate.ts'
import { type DivertToRelay, relayDiverter } from './divert-to-relay.ts'
import { type Discovery, discoveryOf } from './edge.ts'
import { type ServeToolsets, toolsetsBackend } from './plain-backend.ts'
import { type ExchangeToken, tokenExchanger } from './token-exchange.ts'

export interface LoadedConfig {
  file: ProxyConfig
  jwksFiles: string[]
  authenticate?: Authenticate
  notFoundAuthz?: ProxyExtAuthz
  cors?: ProxyCors
  discovery?: Discovery
  divertToRelay?: DivertToRelay
  serveToolsets?: ServeToolsets
  /** The text of each token and certificate, by path. */
  files: ReadonlyMap<string, string>
  exchangerOf(route: ProxyRoute): ExchangeToken | undefined
  /** Matches whole segments of the raw path, the longest prefix first. */
  routeAt(url: string): ProxyRoute | undefined
}

export async function loadConfig(path: string): Promise<LoadedConfig> {
  const { data: file, error } = proxyConfig.safeParse(JSON.parse(await readFile(path, 'utf8')))
  if (error)
    throw new Error(
      `${path} is not a config that Toolplane renders: ${z.prettifyError(error).slice(0, 1000)}`,
    )
  const [listener] = file.binds[0].listeners
  const auth = jwtAuthOf(file)
  const files = new Map<string, string>()
  for (const name of credentialFilesOf(file)) files.set(name, await readFile(name, 'utf8'))
  const byPrefix = new Map(
    mcpRoutesOf(file).flatMap((route) => route.matches.map(({ path }) => [path.pathPrefix, route])),
  )
  return {
    file,
    files,
    cors: listener.policies?.cors,
    discovery: discoveryOf(listener),
    divertToRelay: relayDiverter(file),
    serveToolsets: toolsetsBackend(file),
    jwksFiles: providersOf(auth).map(({ jwks }) => jwks.file),
    authenticate: auth && (await authenticator(auth)),
    notFoundAuthz: notFoundAuthzOf(file),
    exchangerOf: memoize(({ policies: { backendAuth } }: ProxyRoute) =>
      backendAuth && 'oauthTokenExchange' in backendAuth
        ? tokenExchanger(backendAuth.oauthTokenExchange)
        : undefined,
    ),
    routeAt(url) {
      // A route's two paths have three segments and two.
      const [, short = '', third = ''] = /^((?:\/[^/?]*){2})(\/[^/?]*)?/.exec(url) ?? []
      return byPrefix.get(short + third) ?? byPrefix.get(short)
    },
  }
}
