import {
  type GatewayPolicySpec,
  gatewayDefaultsRef,
  isGatewayUrl,
  keyOf,
  nameClash,
  type World,
} from '@toolplane/model'
import { apiAudiencesOf, apiIssuersOf } from '../http/api-issuers.ts'
import type { Principal } from '../http/authenticate.ts'
import type { RouteServiceSettings } from '../settings.ts'
import { type RequestedEdit, refuseAny, withdrawAny } from './requested.ts'

type Faults = Generator<{ field: string; message: string }>

/** The API refuses the tokens that a gateway takes, so such a policy would lock its writer out for good. */
function* lockOuts(
  { auth = {}, publicUrl }: GatewayPolicySpec,
  settings: RouteServiceSettings,
  principal: Principal,
): Faults {
  const audiences = [...apiAudiencesOf(settings), ...principal.audiences]
  const clients = [
    ...apiIssuersOf(settings).flatMap(({ clientIds = [] }) => clientIds),
    settings.TOOLPLANE_CONSOLE_CLIENT_ID,
    principal.caller?.client,
  ]
  for (const [index, trusted] of [auth, ...(auth.issuers ?? [])].entries()) {
    const at = index > 0 ? `spec.auth.issuers[${index - 1}]` : 'spec.auth'
    const audience = trusted.audiences?.find((name) => audiences.includes(name))
    if (audience)
      yield {
        field: `${at}.audiences`,
        message: `"${audience}" is an audience of API tokens; a gateway needs one of its own`,
      }
    const client = trusted.clientIds?.find((id) => clients.includes(id))
    if (client)
      yield {
        field: `${at}.clientIds`,
        message: `"${client}" is a client of the API; a gateway needs one of its own`,
      }
  }
  const url = publicUrl && audiences.find((name) => isGatewayUrl(name, new URL(publicUrl).origin))
  if (url)
    yield {
      field: 'spec.publicUrl',
      message: `"${url}" is an audience of API tokens, and would be the gateway's too`,
    }
}

/** Refuses a GatewayPolicy that would take API tokens, or give an issuer's name another meaning. A cluster's is withdrawn. */
export function withSoundIssuers(
  world: World,
  edits: RequestedEdit[],
  settings: RouteServiceSettings,
  principal: Principal,
): RequestedEdit[] {
  const policies = edits.filter(({ ref }) => ref.kind === 'GatewayPolicy')
  if (policies.length === 0) return edits
  const edited = new Set(policies.map(({ ref }) => keyOf(ref)))
  const named = [
    ...settings.TOOLPLANE_API_ISSUERS,
    ...[
      world.objects.get('GatewayDefaults', gatewayDefaultsRef.name),
      ...world.objects.all('GatewayPolicy').filter((policy) => !edited.has(keyOf(policy))),
    ].flatMap((policy) => policy?.spec?.auth?.issuers ?? []),
  ]
  function* nameClashes({ auth }: GatewayPolicySpec): Faults {
    for (const [index, issuer] of (auth?.issuers ?? []).entries()) {
      const clash = nameClash(issuer, named)
      if (clash) yield { field: `spec.auth.issuers[${index}]`, message: `${clash} in this installation` }
      else if (!named.some(({ name }) => name === issuer.name)) named.push(issuer)
    }
  }
  const objections = policies.flatMap((edit) => {
    const spec = edit.object?.kind === 'GatewayPolicy' && edit.object.spec
    return spec
      ? [...lockOuts(spec, settings, principal), ...nameClashes(spec)].map((one) => ({ edit, ...one }))
      : []
  })
  if (principal.manager !== 'kubernetes') refuseAny(objections)
  return withdrawAny(edits, objections, ({ field, message }) => ({
    reason: 'Invalid',
    message: `${field}: ${message}`,
  }))
}
