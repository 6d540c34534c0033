import type { Manifest } from '@toolplane/api'
import type { Target } from '@toolplane/importers'
import {
  looksLikeConfig,
  nameFor,
  notesOf,
  readConfig,
  routeManifests,
  type StoreOptions,
  storeManifests,
} from '@toolplane/importers'
import { readYaml } from '@toolplane/manifests'
import * as fields from '@toolplane/model/fields'
import { isRecord } from '@toolplane/model/schemaless'
import { setting } from '@toolplane/service-kit/settings'
import { locate } from '../arguments.ts'
import { Failure } from '../failure.ts'
import { readManifestFiles } from '../manifests/read-files.ts'
import { type ClientFileFlags, importClientFile, readServers } from './client-file.ts'
import { placementOf } from './placement.ts'
import { printManifests } from './print-manifests.ts'

export interface ImportFlags extends ClientFileFlags {
  file?: string
  openfga?: string
  store: string
  callerToolCheck?: 'on' | 'off'
  restrictedServers?: string
  orgKey: string
  server?: string[]
  serviceAccount?: string[]
}

function opened(value: unknown): unknown[] {
  const text =
    isRecord(value) && value.kind === 'ConfigMap' && isRecord(value.data) && value.data['config.yaml']
  return typeof text === 'string' ? readYaml(text).map((document) => document.value) : [value]
}

async function readConfigFile(path: string): Promise<ReturnType<typeof readConfig>> {
  const documents = await readManifestFiles([path])
  try {
    const [config, another] = documents.flatMap(({ value }) => opened(value)).filter(looksLikeConfig)
    if (another) throw new Error('it holds several configs; import one at a time')
    if (!config)
      throw new Error(
        "it is not a config of agentgateway, with binds, routes or mcp, nor a client's JSON, with mcpServers, servers, remotes or packages",
      )
    return readConfig(config)
  } catch (error) {
    throw new Failure(`${path}: ${(error as Error).message}`)
  }
}

function checkedId(id: string, flag: string): string {
  if (fields.serverId.safeParse(id).success) return id
  throw new Failure(`${flag}: "${id}" is not a server id`)
}

function clientIdsOf(pairs: string[] = []): Map<string, string> {
  const entries = pairs.map((pair): [string, string] => {
    const [, sub, client] = /^([^=]+)=(.+)$/.exec(pair) ?? []
    if (!sub || !client) throw new Failure(`--service-account takes SUB=CLIENT_ID, not ${pair}`)
    return [sub, client]
  })
  const clientIds = new Map(entries)
  if (new Set(clientIds.values()).size < entries.length)
    throw new Failure('--service-account names an account or a client twice')
  return clientIds
}

function storeOptionsOf(flags: ImportFlags, targets: Target[], namespace: string): StoreOptions {
  // No tuple says how the bridge was set, and a wrong guess would grant more than it did.
  if (flags.callerToolCheck === undefined || flags.restrictedServers === undefined) {
    throw new Failure(
      "--openfga needs --caller-tool-check and --restricted-servers ('' for none), as CAIPE's bridge has them",
    )
  }
  if (!flags.file && !flags.server)
    throw new Failure('--openfga needs the servers to grant; give --file or --server')
  // The store's tuples did not govern a target under another path, nor alone one with rules of its own.
  const governed = targets.filter(({ url, moved, guarded }) => url && !moved && !guarded)
  const routes = new Map(governed.map(({ id }) => [id, { namespace, name: nameFor(id) }]))
  for (const [id = '', route] of flags.server?.map((given) => given.split('=')) ?? []) {
    routes.set(
      checkedId(id, '--server'),
      route?.includes('/') ? locate(route, {}) : { namespace, name: route ?? nameFor(id) },
    )
  }
  return {
    routes,
    callerToolCheck: flags.callerToolCheck === 'on',
    restrictedServers: setting.list
      .parse(flags.restrictedServers)
      .map((id) => checkedId(id, '--restricted-servers')),
    orgKey: flags.orgKey,
    clientIds: clientIdsOf(flags.serviceAccount),
  }
}

export async function runImport(flags: ImportFlags): Promise<void> {
  if (!flags.file && !flags.openfga) throw new Failure('give --file, --openfga or both')
  const servers = flags.file && (await readServers(flags.file, flags))
  if (servers && flags.openfga)
    throw new Failure("--openfga goes with agentgateway's config, and not a client's file")
  if (servers) return importClientFile(servers, flags)
  if (flags.add)
    throw new Failure("--add is for a client's file, such as .mcp.json; apply what import prints instead")
  const placement = placementOf(flags)
  const { targets, omissions } = flags.file
    ? await readConfigFile(flags.file)
    : { targets: [], omissions: [] }
  let manifests: Manifest[] = targets.flatMap((target) => routeManifests(target, placement))
  let left = [
    ...targets.flatMap((target) =>
      (target.problem ? [`left out: ${target.problem}`] : notesOf(target)).map((message) => ({
        about: target.id,
        message,
      })),
    ),
    ...omissions,
  ]
  if (targets.length > 0)
    left.push({
      about: 'headers',
      message:
        "a header with a caller's credential reaches only routes that have it in forwardHeaders; add any that a server reads and the config does not name, or that server may use a shared key",
    })
  if (flags.openfga) {
    const options = storeOptionsOf(flags, targets, placement.namespace)
    const { readStore } = await import('./read-store.ts')
    const access = storeManifests(await readStore(flags.openfga, flags.store), options)
    const ungranted = targets.filter(({ id, url }) => url && !options.routes.has(id))
    manifests = [...manifests, ...access.manifests]
    left = [
      ...left,
      ...ungranted.map(({ id }) => ({ about: id, message: 'no one is granted it' })),
      ...access.omissions,
    ]
  } else
    left.push({
      about: 'access',
      message: "every route is closed until it is granted; --openfga imports CAIPE's grants",
    })

  await printManifests(
    manifests,
    ['Not carried over:', ...left.map(({ about, message }) => `- ${about}: ${message}`)],
    flags,
  )
}
