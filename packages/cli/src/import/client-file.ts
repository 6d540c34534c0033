import { readFileSync } from 'node:fs'
import { basename, dirname, resolve } from 'node:path'
import { parseEnv } from 'node:util'
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'
import type { Manifest } from '@toolplane/api'
import { type ListedServer, readClientFile } from '@toolplane/importers'
import { hostOf } from '@toolplane/model'
import { Failure } from '../failure.ts'
import { buildManifest } from '../manifests/build-manifest.ts'
import { fileName, filesAt, readText } from '../manifests/read-files.ts'
import { routeSpec } from '../upstreams/add-route.ts'
import { secretCredential } from '../upstreams/dev-credential.ts'
import { type AddServersFlags, addServers } from './add-servers.ts'
import { commandLine, placeOf, variablesOf } from './describe-server.ts'
import { type PlacementFlags, placementOf } from './placement.ts'
import { printManifests } from './print-manifests.ts'

export interface ClientFileFlags extends AddServersFlags {
  add?: boolean
  only?: string[]
  package?: boolean
}

function workspaceOf(path: string): string {
  const folder = dirname(resolve(path))
  return ['.vscode', '.cursor'].includes(basename(folder)) ? dirname(folder) : folder
}

function readEnvFile(path: string) {
  try {
    return parseEnv(legacyHookDecode(readFileSync(path)))
  } catch {
    return undefined
  }
}

/** Gives nothing when it is not a client's file. */
export async function readServers(path: string, flags: ClientFileFlags): Promise<ListedServer[] | undefined> {
  const [file] = await filesAt(path)
  if (file !== path) return undefined
  const text = await readText(path)
  try {
    return readClientFile(
      text,
      { environment: process.env, workspace: workspaceOf(path), readEnvFile },
      flags.package,
    )
  } catch (error) {
    throw new Failure(`${fileName(path)}: ${(error as Error).message}`)
  }
}

function carryOver(server: ListedServer, flags: PlacementFlags): { manifests: Manifest[]; steps: string[] } {
  const { name, remote, command, allow, deny } = server
  if (command) {
    const steps = [
      `it is a command, which --add runs in dev. Elsewhere make this a container's entry point, with ${['TOOLPLANE_WRAP_TOKEN', ...variablesOf(command)].join(', ')} set, and give a route its URL and that token:`,
      `toolplane wrap --host 0.0.0.0 -- ${commandLine(command)}`,
      ...(allow || deny ? [`that route needs toolFilter: ${JSON.stringify({ allow, deny })}`] : []),
    ]
    return { manifests: [], steps }
  }
  if (!remote) return { manifests: [], steps: [`left out: ${server.problem}`] }

  const { url, key, transport } = remote
  const metadata = { name, namespace: placementOf(flags).namespace }
  const { value: _, ...place } = key ?? {}
  const credential = key && secretCredential(metadata, hostOf(url), place)
  const route = buildManifest('ToolRoute', metadata, routeSpec(url, { allow, deny, gateway: flags.gateway }))
  const policy = buildManifest('RoutePolicy', metadata, {
    ...(transport && { transport }),
    ...(credential && { upstreamAuth: { mode: 'credential', credential: credential.name } }),
  })
  const steps = credential && [
    `it takes a key in ${placeOf(key)}, which --add stores in dev. Elsewhere put it in the Secret ${credential.name}, under "token", and add to the GatewayPolicy's credentials:`,
    JSON.stringify(credential),
  ]
  return { manifests: transport || key ? [route, policy] : [route], steps: steps ?? [] }
}

export async function importClientFile(all: ListedServer[], flags: ClientFileFlags): Promise<void> {
  const unknown = flags.only?.find((name) => !all.some((server) => server.name === name))
  if (unknown)
    throw new Failure(
      `--only: there is no ${unknown}; the names are ${all.map(({ name }) => name).join(', ')}`,
    )
  const servers = all.filter(({ name }) => flags.only?.includes(name) ?? true)
  if (flags.add) return addServers(servers, flags)

  const carried = servers.map((server) => ({ ...server, ...carryOver(server, flags) }))
  const remarks = carried.flatMap(({ name, steps, notes }) =>
    [...steps, ...notes].map((line, index) => (index === 0 ? `- ${name}: ${line}` : `    ${line}`)),
  )
  await printManifests(
    carried.flatMap(({ manifests }) => manifests),
    ['Left to do:', ...remarks, '- access: every route is closed until it is granted'],
    { output: flags.output, mayBeEmpty: servers.some(({ command }) => command) },
  )
}
