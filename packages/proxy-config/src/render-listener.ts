import type { GatewayAccess, GatewayAuth, GatewayPlan } from '@toolplane/model'
import { expressions, resourceMetadataPath, toLiteral } from './expressions.ts'
import type { ProxyCors, ProxyJwtAuth, ProxyListener, ProxyRoute } from './proxy-config.ts'

const renderJwtAuth = (auth: Exclude<GatewayAuth, { mode: 'none' }>, file: string): ProxyJwtAuth => ({
  mode: auth.mode === 'jwt' ? 'strict' : 'optional',
  issuer: auth.issuer,
  audiences: auth.audiences,
  jwks: { file },
  // Left to itself, the proxy accepts a token that has no issuer or audience.
  jwtValidationOptions: { requiredClaims: ['exp', 'iss', 'aud', 'sub'] },
})

export const renderCors = (allowOrigins: string[]): ProxyCors => ({
  allowOrigins,
  allowMethods: ['GET', 'POST', 'DELETE'],
  // MCP lets a tool name headers of its own.
  allowHeaders: ['*'],
  exposeHeaders: ['www-authenticate', 'mcp-session-id', 'mcp-protocol-version'],
  maxAge: '600s',
})

/** With a public URL some paths need no token, so the check moves from the listener to each route. */
export const withOwnAuth = (
  route: ProxyRoute,
  { auth, publicUrl }: GatewayAccess,
  jwksFile: string,
): ProxyRoute =>
  auth.mode === 'none' || !publicUrl
    ? route
    : { ...route, policies: { jwtAuth: renderJwtAuth(auth, jwksFile), ...route.policies } }

export function renderListener(
  access: GatewayPlan['access'],
  routes: ProxyRoute[],
  jwksFile: string,
): ProxyListener {
  const listener = { name: 'mcp', protocol: 'HTTP' } as const
  if (!access) return { ...listener, routes: [] }
  const { auth, publicUrl, corsOrigins } = access
  const cors = corsOrigins && { cors: renderCors(corsOrigins) }
  if (auth.mode === 'none') return { ...listener, ...(cors && { policies: cors }), routes }
  const jwtAuth = renderJwtAuth(auth, jwksFile)
  if (!publicUrl) return { ...listener, policies: { ...cors, jwtAuth }, routes }

  // The proxy's own mcpAuthentication is not used: it also relays client registrations to the issuer, from the
  // gateway's address.
  return {
    ...listener,
    policies: {
      ...cors,
      transformations: {
        request: { metadata: { publicUrl: toLiteral(publicUrl), issuer: toLiteral(auth.issuer) } },
        response: { set: { 'www-authenticate': expressions.challenge } },
      },
    },
    routes: [
      ...routes,
      // These two answer alike for every path, so a caller with no token cannot tell which routes exist.
      {
        name: 'resource-metadata',
        matches: [{ path: { pathPrefix: resourceMetadataPath } }],
        policies: {
          directResponse: {
            status: 200,
            bodyExpression: expressions.resourceMetadata,
            headers: { 'content-type': expressions.jsonType },
          },
        },
      },
      {
        name: 'not-found',
        matches: [{ path: { pathPrefix: '/' } }],
        policies: { jwtAuth, directResponse: { status: 404, body: 'route not found' } },
      },
    ],
  }
}
