import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Client, Manifest, WriteOptions } from '@toolplane/client'
import { credentialsDirectory, isAddedKey } from '@toolplane/dev-env/dev-directory'
import type { CredentialSpec } from '@toolplane/model/resources/upstream-security'
import { ignoreMissing } from '../failure.ts'
import { editGatewayPolicy } from '../gateway/edit-policy.ts'
import { buildManifest } from '../manifests/build-manifest.ts'

export interface Named {
  namespace: string
  name: string
}

/** Whether `add` made it, and so may remove it. */
const isGenerated = (name = ''): boolean => isAddedKey(name) || /^command-[0-9a-f]{24}$/.test(name)

const editCredentials = (
  client: Client,
  gateway: Named,
  edit: (credentials: CredentialSpec[]) => CredentialSpec[],
  { reason }: WriteOptions,
) =>
  editGatewayPolicy(client, gateway, ({ credentials = [] }) => ({ credentials: edit(credentials) }), {
    reason,
  })

interface RouteWithCredential {
  dir: string
  gateway: Named
  route: Manifest<'ToolRoute'>
  /** Without one, the route only loses the credential that an earlier `add` gave it. */
  credential?: CredentialSpec
}

/** Writes a route and its policy in one revision, so that a new upstream never gets the last one's key. */
export async function applyWithCredential(
  client: Client,
  { dir, gateway, route, credential }: RouteWithCredential,
  options: WriteOptions,
): Promise<void> {
  const { name, namespace } = route.metadata
  const policy = await client.get('RoutePolicy', name, { namespace }).catch(ignoreMissing)
  const last = policy?.spec?.upstreamAuth?.credential
  const stale = isGenerated(last) && last !== credential?.name ? last : undefined
  if (!credential && !stale) return void (await client.apply([route], options))

  const without = (unwanted?: string) => (all: CredentialSpec[]) => all.filter((one) => one.name !== unwanted)
  if (credential)
    await editCredentials(client, gateway, (all) => [...without(credential.name)(all), credential], options)
  const upstreamAuth = credential && ({ mode: 'credential', credential: credential.name } as const)
  const spec = { ...policy?.spec, upstreamAuth }
  await client.apply(
    [route, { ...(policy ?? buildManifest('RoutePolicy', { name, namespace }, spec)), spec }],
    options,
  )
  if (!stale) return
  await editCredentials(client, gateway, without(stale), options)
  await rm(join(credentialsDirectory(dir), stale), { force: true })
}

/** What `add` would have done, for a gateway whose files this machine cannot write. */
export const adminSteps = ({ namespace, name }: Named, host: string, header?: string): string[] => [
  "a key is stored only in a running dev, since values never pass through the API. Elsewhere the gateway's admin must:",
  `  1. put the key in a Secret named ${name}-key, under "token", in the gateway's namespace`,
  "  2. add to spec.credentials of the gateway's GatewayPolicy:",
  `       ${JSON.stringify({ name: `${name}-key`, secret: { name: `${name}-key` }, namespaces: [namespace], hosts: [host], header })}`,
  `Then add the route without a key, and apply a RoutePolicy ${namespace}/${name} with this spec:`,
  `       ${JSON.stringify({ upstreamAuth: { mode: 'credential', credential: `${name}-key` } })}`,
]
