import { keyOf, type RouteConfig } from '@toolplane/model'
import { toLiteral } from '../expressions.ts'
import { cacheParams, subjectToken } from '../render-caller-token.ts'
import { backendRef, endpointOf, type GatewayApiObject, type GatewayApiSite, serviceRef } from './objects.ts'

interface Rendered {
  oauthTokenExchange: object
  /** What that refers to. */
  objects: GatewayApiObject[]
}

function askIssuer(name: string, exchange: NonNullable<RouteConfig['exchange']>): Rendered {
  const { grant, audience, scopes, tokenUrl = '', client } = exchange
  const { address, path, tls } = endpointOf(tokenUrl)
  const clientAuth = { clientId: client.id, secretRef: client.secretRef }
  const asked =
    grant === 'on-behalf-of'
      ? {
          grantType: 'JwtBearer',
          additionalParams: { requested_token_use: toLiteral('on_behalf_of') },
          clientAuth: { ...clientAuth, method: 'ClientSecretPost' },
        }
      : // After 1.4 the proxy would otherwise leave the type to the issuer, and pass on any.
        { audiences: [audience], requestedTokenType: 'AccessToken', clientAuth }
  return {
    oauthTokenExchange: {
      backendRef: backendRef(name),
      path,
      subjectToken,
      ...(scopes && { scopes }),
      ...asked,
    },
    objects: [{ kind: 'AgentgatewayBackend', name, spec: { static: address, ...tls } }],
  }
}

/** With no gateway agent, the proxy itself asks the issuer or the token broker. `name` is that of the route's objects. */
export function renderCallerToken(
  name: string,
  route: RouteConfig,
  { broker, toolGateway }: GatewayApiSite,
): Rendered | undefined {
  if (route.exchange) return askIssuer(`${name}-issuer`, route.exchange)
  if (!route.oauth || !broker) return undefined
  const oauthTokenExchange = {
    backendRef: serviceRef(broker.address),
    path: '/token',
    subjectToken,
    audiences: [keyOf(route)],
    additionalParams: { ...cacheParams, fingerprint: toLiteral(route.fingerprint) },
    clientAuth: { clientId: toolGateway, secretRef: broker.secret },
  }
  return { oauthTokenExchange, objects: [] }
}
