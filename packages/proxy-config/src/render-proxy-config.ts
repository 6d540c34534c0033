import type { GatewayAuth, GatewayPlan } from '@toolplane/model'
import { markerPath, type ProxyConfig, type ProxyJwtAuth } from './proxy-config.ts'
import { renderRoute } from './render-route.ts'

/** What is local to one replica. Addresses are `host:port`. */
export interface ProxySite {
  port: number
  markerPort: number
  bridgeAddress: string
  jwksFile: string
  statsAddress: string
  readinessAddress: string
}

const renderJwtAuth = (auth: Exclude<GatewayAuth, { mode: 'none' }>, file: string): ProxyJwtAuth => ({
  mode: auth.mode === 'jwt' ? 'strict' : 'optional',
  issuer: auth.issuer,
  audiences: auth.audiences,
  jwks: { file },
  // Left to itself, the proxy accepts a token that has no issuer or audience.
  jwtValidationOptions: { requiredClaims: ['exp', 'iss', 'aud', 'sub'] },
})

/** The proxy swaps its config whole, so when it answers with `marker` it serves every route here. */
export function renderProxyConfig(
  { access, routes }: GatewayPlan,
  site: ProxySite,
  marker: string,
): ProxyConfig {
  const auth = access?.auth
  return {
    // The admin listener asks for no credentials, and can rewrite the file or stop the proxy.
    config: { adminAddr: 'off', statsAddr: site.statsAddress, readinessAddr: site.readinessAddress },
    binds: [
      {
        port: site.port,
        listeners: [
          {
            name: 'mcp',
            protocol: 'HTTP',
            ...(auth &&
              auth.mode !== 'none' && { policies: { jwtAuth: renderJwtAuth(auth, site.jwksFile) } }),
            routes: access ? routes.map((route) => renderRoute(route, access, site.bridgeAddress)) : [],
          },
        ],
      },
      {
        port: site.markerPort,
        listeners: [
          {
            name: 'marker',
            protocol: 'HTTP',
            routes: [
              {
                name: 'marker',
                matches: [{ path: { exact: markerPath } }],
                policies: { directResponse: { status: 200, body: marker } },
              },
            ],
          },
        ],
      },
    ],
  }
}
