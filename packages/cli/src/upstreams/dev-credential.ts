import type { Client, Manifest, PlanResult, WriteOptions } from '@toolplane/client'
import { isAddedKey } from '@toolplane/dev-env/dev-directory'
import { commandIdOf } from '@toolplane/dev-env/stdio/registry'
import type { CredentialSpec, RoutePolicySpec } from '@toolplane/model'
import { ignoreMissing } from '../failure.ts'
import { editGatewayPolicy } from '../gateway/edit-policy.ts'
import { buildManifest } from '../manifests/build-manifest.ts'
import type { KeyPlace } from './api-key.ts'

export interface Named {
  namespace: string
  name: string
}

/** Whether `add` made it. */
export const isGenerated = (name = ''): boolean => isAddedKey(name) || !!commandIdOf(name)

export const editCredentials = (
  client: Client,
  gateway: Named,
  edit: (credentials: CredentialSpec[]) => CredentialSpec[],
  { reason }: WriteOptions,
) =>
  editGatewayPolicy(client, gateway, ({ credentials = [] }) => ({ credentials: edit(credentials) }), {
    reason,
  })

export const putCredential = (
  client: Client,
  gateway: Named,
  credential: CredentialSpec,
  options: WriteOptions,
) =>
  editCredentials(
    client,
    gateway,
    (all) => [...all.filter(({ name }) => name !== credential.name), credential],
    options,
  )

/** A field that is present but undefined is removed. */
export interface PolicyChange {
  /** Only one that an earlier `add` gave the route is removed. */
  credential?: string
  transport?: RoutePolicySpec['transport']
}

/**
 * Writes a route and its policy in one revision, so that a new upstream never gets the last one's key.
 * That key and its entry stay, for a rollback.
 */
export async function applyWithPolicy(
  client: Client,
  route: Manifest<'ToolRoute'>,
  change: PolicyChange,
  options: WriteOptions,
): Promise<PlanResult> {
  const { name, namespace } = route.metadata
  const policy = await client.get('RoutePolicy', name, { namespace }).catch(ignoreMissing)
  const { credential, ...fields } = change
  const spec = { ...policy?.spec, ...fields }
  if (credential) spec.upstreamAuth = { mode: 'credential', credential }
  else if ('credential' in change && isGenerated(spec.upstreamAuth?.credential)) spec.upstreamAuth = undefined
  if (JSON.stringify(spec) === JSON.stringify(policy?.spec ?? {})) return client.apply([route], options)
  return client.apply(
    [route, { ...(policy ?? buildManifest('RoutePolicy', { name, namespace }, spec)), spec }],
    options,
  )
}

/** The entry of a GatewayPolicy for a route's key that is kept in a Secret. */
export const secretCredential = ({ namespace, name }: Named, host: string, place: KeyPlace) => ({
  name: `${name}-key`,
  secret: { name: `${name}-key` },
  namespaces: [namespace],
  hosts: [host],
  ...place,
})

/** What `add` would have done, for a gateway whose files this machine cannot write. */
export const adminSteps = ({ namespace, name }: Named, host: string, place: KeyPlace): string[] => [
  "a key is stored only in a running dev, since values never pass through the API. Elsewhere the gateway's admin must:",
  `  1. put the key in a Secret named ${name}-key, under "token", in the gateway's namespace`,
  "  2. add to spec.credentials of the gateway's GatewayPolicy:",
  `       ${JSON.stringify(secretCredential({ namespace, name }, host, place))}`,
  `Then add the route without a key, and apply a RoutePolicy ${namespace}/${name} with this spec:`,
  `       ${JSON.stringify({ upstreamAuth: { mode: 'credential', credential: `${name}-key` } })}`,
]
