import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { Manifest, Resource } from '@toolplane/client'
import { credentialsDirectory, writeCredential } from '@toolplane/dev-env/dev-directory'
import { commandCredential, forgetCommand, registerCommand } from '@toolplane/dev-env/stdio/registry'
import { hostOf, type Upstream } from '@toolplane/model'
import { httpUrl } from '@toolplane/model/fields'
import { keyOf } from '@toolplane/model/schemaless'
import { type Connection, devDirectoryOf } from '../connection.ts'
import { Failure, ignoreMissing, isUnconfirmed } from '../failure.ts'
import { locateGateway } from '../gateway/edit-policy.ts'
import { buildManifest, generatedName } from '../manifests/build-manifest.ts'
import { printWarnings } from '../plan/sort-notes.ts'
import { withProgress } from '../terminal/progress.ts'
import { type WriteFlags, write } from '../writing.ts'
import { type KeyFlags, type KeyPlace, readApiKey } from './api-key.ts'
import { commandEnvironment } from './command-environment.ts'
import {
  adminSteps,
  applyWithPolicy,
  type Named,
  type PolicyChange,
  putCredential,
} from './dev-credential.ts'
import { takeKeyFromUrl } from './url-key.ts'

export interface AddFlags extends WriteFlags, KeyFlags {
  allow?: string[]
  deny?: string[]
  gateway?: string
  replace?: boolean
  transport?: Upstream['transport']
  env?: string[]
  oauth?: string
}

/** A key, a directory and an environment are given here by `import`, and in flags by `add`. */
export type Target =
  | { url: string; key?: KeyPlace & { value: string }; words?: never }
  | { url?: never; key?: never; words: string[]; cwd?: string; env?: Record<string, string> }

export function routeSpec(
  url: string,
  { allow, deny, gateway }: Pick<AddFlags, 'allow' | 'deny' | 'gateway'>,
): Manifest<'ToolRoute'>['spec'] {
  return {
    upstream: { external: { url } },
    ...(gateway !== undefined && { toolGatewayRef: locateGateway(gateway) }),
    ...((allow || deny) && { toolFilter: { ...(allow && { allow }), ...(deny && { deny }) } }),
  }
}

function checkedHost(url: string): string {
  const { error } = httpUrl.safeParse(url)
  if (error) throw new Failure(`the URL ${error.issues[0]?.message}`)
  return hostOf(url)
}

const withoutLastSlash = (url = '') => url.replace(/^([^?]*?)\/?(\?|$)/, '$1$2')

export async function addRoute(
  connection: Connection,
  named: Named,
  given: Target,
  flags: AddFlags,
): Promise<Resource<'ToolRoute'>> {
  const { client } = connection
  const { namespace, name } = named
  const taken = given.url === undefined ? undefined : takeKeyFromUrl(given.url, flags)
  const { value: key, ...place } = given.key ?? {
    value: taken?.key,
    header: flags.keyHeader,
    queryParameter: taken?.queryParameter,
  }
  const get = () => client.get('ToolRoute', name, named)
  const [current, dir] = await Promise.all([get().catch(ignoreMissing), devDirectoryOf(connection, flags)])
  const currentUrl = current?.spec?.upstream.external?.url
  // The same command must work again after it has followed a redirect, as it does to rotate a key.
  const followed = !flags.replace && withoutLastSlash(currentUrl) === withoutLastSlash(taken?.url)
  const target: Target = taken ? { url: (followed && currentUrl) || taken.url } : given
  const routeTo = (url: string) => ({
    ...(current ?? buildManifest('ToolRoute', named, routeSpec(url, flags))),
    spec: routeSpec(url, flags),
  })

  // A route's grants stay when it is replaced, so another upstream or filter must be asked for.
  const same = target.url && isDeepStrictEqual(current?.spec, routeSpec(target.url, flags))
  if (current && !same && !flags.replace) {
    throw new Failure(`route ${name} exists and differs; --replace changes it and keeps its grants`)
  }
  const keyed = flags.keyEnv !== undefined || flags.keyFile !== undefined || key !== undefined
  const moved = current && currentUrl !== target.url
  // A transport that was stated for another URL says nothing of this one.
  const policy = moved ? await client.get('RoutePolicy', name, named).catch(ignoreMissing) : undefined
  const restated = (flags.transport ?? policy?.spec?.transport) && { transport: flags.transport }
  async function apply(url: string, change: PolicyChange) {
    printWarnings(
      await write(flags, (options) =>
        applyWithPolicy(client, routeTo(url), { ...restated, ...change }, options),
      ),
    )
    return get()
  }
  if (target.url !== undefined && !keyed && !(dir && moved) && !restated) {
    const guard = current ? { ifRevision: current.metadata.revision } : { ifAbsent: true }
    const added = await write(flags, (options) => client.put(routeTo(target.url), { ...options, ...guard }))
    printWarnings(added.status)
    return added
  }
  if (!dir) {
    if (target.url !== undefined && !keyed) return apply(target.url, {})
    if (target.words) throw new Failure('a command runs only in a dev on this machine; elsewhere give a URL')
    throw new Failure(adminSteps(named, checkedHost(target.url), place))
  }

  const gateway = locateGateway(flags.gateway ?? current?.status.gateway ?? 'default')
  async function store(url: string, file?: string) {
    const credential = file
      ? { name: file, file, namespaces: [namespace], hosts: [hostOf(url)], ...place }
      : undefined
    if (credential) await putCredential(client, gateway, credential, { reason: flags.message })
    return apply(url, credential || moved ? { credential: credential?.name } : {})
  }

  if (target.words) {
    const command = {
      route: keyOf(named),
      words: target.words,
      cwd: target.cwd ?? process.cwd(),
      env: { ...commandEnvironment(flags.env), ...target.env },
    }
    const { id, url } = await withProgress('Starting the command', () => registerCommand(dir, command))
    return store(url, commandCredential(id)).catch(async (error) => {
      if (!isUnconfirmed(error)) await forgetCommand(dir, id)
      throw error
    })
  }
  checkedHost(target.url)
  if (!keyed) return store(target.url)
  // Named after the URL too, so that the route's last upstream is never sent the new key.
  const file = generatedName(
    ['key', namespace, name],
    [target.url, ...(place.queryParameter ? [place.queryParameter] : [])],
  )
  const value = await readApiKey(flags, key)
  // Whoever types a key means to change it. A file may hold an old one, a stranger's or a placeholder.
  if (given.key && current && !flags.replace) {
    const stored = await readFile(join(credentialsDirectory(dir), file), 'utf8').catch(() => undefined)
    if (stored !== value)
      throw new Failure(`route ${name} exists without this key; --replace gives it this one`)
  }
  await writeCredential(dir, file, value)
  return store(target.url, file)
}
