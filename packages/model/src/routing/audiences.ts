import { keyOf } from '../resources/stored.ts'
import type { World } from '../state/world.ts'

/** The API refuses a token that has any of these. */
export const gatewayAudiences = (world: World): string[] =>
  world.objects.all('ToolGateway').flatMap((gateway) => {
    const auth = world.gateway(keyOf(gateway)).served?.access.auth
    return auth && auth.mode !== 'none' ? auth.audiences : []
  })

/** Left to itself, the proxy accepts a token that has no issuer or audience. */
export const requiredClaims = ['exp', 'iss', 'aud', 'sub']
