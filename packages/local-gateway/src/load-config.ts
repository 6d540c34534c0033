import { readFile } from 'node:fs/promises'
import { type ProxyConfig, type ProxyRoute, proxyConfig } from '@toolplane/proxy-config'
import { z } from 'zod'
import { type Authenticate, authenticator } from './authenticate.ts'

export interface LoadedConfig {
  file: ProxyConfig
  jwksFile?: string
  authenticate?: Authenticate
  /** Matches whole segments of the raw path, the longest prefix first. */
  routeAt(url: string): ProxyRoute | undefined
}

export async function loadConfig(path: string): Promise<LoadedConfig> {
  const { data: file, error } = proxyConfig.safeParse(JSON.parse(await readFile(path, 'utf8')))
  if (error)
    throw new Error(
      `${path} is not a config that Toolplane renders: ${z.prettifyError(error).slice(0, 1000)}`,
    )
  const { policies, routes } = file.binds[0].listeners[0]
  const auth = policies?.jwtAuth
  const byPrefix = new Map(
    routes.flatMap((route) => route.matches.map(({ path }) => [path.pathPrefix, route])),
  )
  return {
    file,
    jwksFile: auth?.jwks.file,
    authenticate: auth && authenticator(auth, JSON.parse(await readFile(auth.jwks.file, 'utf8'))),
    routeAt(url) {
      // A route's two paths have three segments and two.
      const [, short = '', third = ''] = /^((?:\/[^/?]*){2})(\/[^/?]*)?/.exec(url) ?? []
      return byPrefix.get(short + third) ?? byPrefix.get(short)
    },
  }
}
