import { resolve } from 'node:path'
import { createClient } from '@toolplane/client'
import { type RunningDev, startDev } from '@toolplane/dev-env'
import { demoRef } from '@toolplane/dev-env/demo/demo-manifests'
import { defaultDevDirectory } from '@toolplane/dev-env/dev-directory'
import { createLogger, readSettings } from '@toolplane/service-kit'
import { z } from 'zod'
import { ignoreMissing } from './failure.ts'
import { oneEntryLines } from './gateway/client-entry.ts'
import { findEndpoint } from './gateway/endpoint.ts'
import { logLevel } from './process-settings.ts'
import { untilAborted } from './shutdown.ts'
import { suggestion } from './terminal/help.ts'
import { print, warn } from './terminal/output.ts'

export interface DevFlags {
  dir?: string
  port?: number
  demo: boolean
  json?: boolean
  kubeconfig?: string
}

const devSettings = z.object({ LOG_LEVEL: logLevel.optional() })

const demoSteps = [
  ['get', 'routes'],
  ['tools', demoRef.name, '--as', 'user:alice'],
  ['call', demoRef.name, 'get_doc', 'name=welcome', '--as', 'user:alice'],
  ['grant', 'user:bob', demoRef.name, '--tools', 'list_*', '--for', '1h'],
  ['tools', demoRef.name, '--as', 'user:bob'],
  ['revoke', 'user:bob', demoRef.name],
]

async function welcome({ api, gateway, token }: RunningDev, { dir, demo }: DevFlags): Promise<string[]> {
  const directory = resolve(dir ?? defaultDevDirectory())
  // Without --dir, a command would go to TOOLPLANE_API.
  const flags = { dir: dir || process.env.TOOLPLANE_API ? directory : undefined }
  const steps = demo
    ? demoSteps
    : [
        ['get', 'gateways', '-A'],
        ['add', '--help'],
      ]
  const connection = { client: createClient({ url: api, token }), url: api, token }
  const toolset = await findEndpoint(connection.client, undefined, {}).catch(ignoreMissing)
  return [
    'Toolplane is ready.',
    `  API      ${api}`,
    `  Gateway  ${gateway}`,
    `  Data     ${directory}`,
    `  Console  ${api}/#token=${token}`,
    ...(toolset?.status.url ? ['', ...(await oneEntryLines(connection, toolset, flags))] : []),
    '',
    'In another terminal, try:',
    ...steps.map((words) => suggestion(words, flags)),
    '',
    'Ctrl-C stops it.',
  ]
}

export async function runDev(flags: DevFlags, shutdown: AbortSignal): Promise<void> {
  const { dir, port, demo, json, kubeconfig } = flags
  const { LOG_LEVEL } = readSettings(devSettings, process.env)
  // Services start in any order, and warn until they have found each other.
  const log = createLogger(LOG_LEVEL ?? 'error')
  // A first start installs programs, which is too long to wait for. Child processes end with this one.
  const giveUp = () => process.exit(1)
  if (shutdown.aborted) giveUp()
  shutdown.addEventListener('abort', giveUp)
  const running = await startDev({
    dir,
    port,
    demo,
    kubeconfig,
    environment: process.env,
    log,
    onProgress: warn,
  })
  shutdown.removeEventListener('abort', giveUp)
  log.level = LOG_LEVEL ?? 'warn'
  const { stop, ...endpoints } = running
  print(json ? JSON.stringify(endpoints) : await welcome(running, flags))
  await untilAborted(shutdown)
  await stop()
}
