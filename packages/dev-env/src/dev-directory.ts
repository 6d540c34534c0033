// Every client command loads this file, so it must not import the services.
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import envPaths from 'env-paths'
import writeFileAtomic from 'write-file-atomic'
import type { TokenOptions } from './issuer/issuer.ts'
import { isLocked } from './process-lock.ts'
import { readState } from './state-file.ts'

export interface DevEndpoints {
  api: string
  gateway: string
  /** An administrator's, for the API. */
  token: string
}

/** The API's port. The default gateway takes the next one. */
export const defaultDevPort = 7400

export const defaultDevDirectory = (): string => join(envPaths('toolplane', { suffix: '' }).data, 'dev')

export const endpointsFile = (dir: string): string => join(dir, 'running.json')

/** Where the gateways of a dev read the files of their credentials. */
export const credentialsDirectory = (dir: string): string => join(dir, 'credentials')

/** Whether `add` stored it, as a server's API key. */
export const isAddedKey = (name = ''): boolean => /^key-.*-[0-9a-f]{12}$/.test(name)

export async function writeCredential(dir: string, name: string, value: string): Promise<void> {
  await mkdir(credentialsDirectory(dir), { recursive: true, mode: 0o700 })
  await writeFileAtomic(join(credentialsDirectory(dir), name), value, { mode: 0o600 })
}

/** A killed `dev` leaves its file behind, and its port may be another program's by now. */
export async function readRunningDev(dir = defaultDevDirectory()): Promise<DevEndpoints | undefined> {
  const endpoints = await readState<DevEndpoints>(endpointsFile(dir))
  return endpoints && (await isLocked(dir)) ? endpoints : undefined
}

/** Works whether or not `dev` is running, or has ever run. */
export async function mintDevToken(dir: string, subject: string, options?: TokenOptions): Promise<string> {
  const [{ loadIdentity }, { mintToken }] = await Promise.all([
    import('./issuer/identity.ts'),
    import('./issuer/issuer.ts'),
  ])
  return mintToken(await loadIdentity(dir), subject, options)
}
