import { mkdir, rm } from 'node:fs/promises'
import { resolve } from 'node:path'
import { createLogger } from '@toolplane/service-kit'
import { type Booted, type BootOptions, boot } from './boot/boot.ts'
import { Teardown } from './boot/teardown.ts'
import { startDemo } from './demo/start-demo.ts'
import { defaultDevDirectory, defaultDevPort, endpointsFile, readRunningDev } from './dev-directory.ts'
import { DevError } from './dev-error.ts'
import { tryLock } from './process-lock.ts'
import { writeState } from './state-file.ts'

export interface DevOptions extends Partial<Omit<BootOptions, 'teardown'>> {
  demo?: boolean
  /** Adds the operator and the status writer, for this file's cluster. */
  kubeconfig?: string
}

export type RunningDev = Booted['endpoints'] & { stop(): Promise<void> }

const highestApiPort = 65_534

async function lockDirectory(dir: string): Promise<() => Promise<void>> {
  // It holds the issuer's private key and the database.
  await mkdir(dir, { recursive: true, mode: 0o700 }).catch((error) => {
    throw new DevError(
      `cannot use ${dir} (${error.code}). Pass --dir with a directory that you can write to.`,
    )
  })
  const release = await tryLock(dir)
  if (release) return release
  const running = await readRunningDev(dir)
  const state = running ? `running, with its API at ${running.api},` : 'starting'
  throw new DevError(
    `toolplane dev is already ${state} on ${dir}. Stop it, or pass another --dir and --port.`,
  )
}

/** All of Toolplane on loopback, with its data in one directory. Resolves when a call would work. */
export async function startDev(options: DevOptions = {}): Promise<RunningDev> {
  const { port = defaultDevPort, demo = true, environment = process.env } = options
  const { log = createLogger('warn'), onProgress = () => {} } = options
  if (!Number.isInteger(port) || port < 0 || port > highestApiPort) {
    throw new DevError(`--port must be from 0 to ${highestApiPort}, since the gateway takes the next port.`)
  }
  const dir = resolve(options.dir ?? defaultDevDirectory())
  const forgetEndpoints = () => rm(endpointsFile(dir), { force: true })
  const teardown = new Teardown()
  return teardown.guard(async () => {
    teardown.add(await lockDirectory(dir))
    await forgetEndpoints()
    const booted = await boot({ dir, port, environment, log, onProgress, resolve: options.resolve, teardown })
    if (demo) await startDemo(booted)
    if (options.kubeconfig !== undefined) {
      // The Kubernetes client is slow to load.
      const { joinCluster } = await import('./join-cluster.ts')
      await joinCluster(booted, resolve(options.kubeconfig))
    }
    const { api, gateway, token } = booted.endpoints
    await writeState(endpointsFile(dir), { api, gateway, token })
    teardown.add(forgetEndpoints)
    return { ...booted.endpoints, stop: teardown.stop }
  })
}
