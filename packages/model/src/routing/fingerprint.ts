import stringify from 'safe-stable-stringify'
import { shortHash } from '../hash.ts'
import type { GatewayAccess, RouteConfig, RouteTable } from './route-table.ts'

/** What changes no one's identity is left out: where keys and clients come from, withheld headers and refusals' status. */
export const accessFingerprint = (
  gateway: string,
  { publicUrl, signIn, consoleUrl, corsOrigins, callerHeaders, refusalStatus, ...access }: GatewayAccess,
): string =>
  shortHash(stringify({ gateway, ...access, auth: { ...access.auth, jwksUrl: undefined } } as object))

/** JSON with sorted keys, which a Helm template can make too. */
export const routeFingerprint = (accessPrint: string, route: Omit<RouteConfig, 'fingerprint'>): string =>
  shortHash(accessPrint + stringify(route))

/** Names a route table by its content, without serialising its routes. */
export const tableDigest = ({ routes, ...rest }: RouteTable): string =>
  shortHash(stringify(rest) + routes.map((route) => route.fingerprint).join(''))
