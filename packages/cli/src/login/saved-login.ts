import { createHash } from 'node:crypto'
import { chmod, mkdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { withLock } from '@toolplane/dev-env/process-lock'
import { readState, writeState } from '@toolplane/dev-env/state-file'
import envPaths from 'env-paths'

export interface Provider {
  issuer: string
  clientId: string
  /** The API's. */
  audience?: string
  /** Stands in for the issuer's, where the API adds the client's secret. */
  tokenEndpoint?: string
}

export interface Login extends Provider {
  accessToken: string
  refreshToken?: string
  /** Milliseconds since the epoch. Absent when the issuer gave no lifetime. */
  renewAt?: number
}

const directory = () => join(envPaths('toolplane', { suffix: '' }).config, 'logins')

/** The path counts too, since one host may serve several installations. */
function fileOf(api: string): string {
  const { origin, pathname } = new URL(api)
  const hash = createHash('sha256').update(origin + pathname.replace(/\/$/, ''))
  return join(directory(), `${hash.digest('hex')}.json`)
}

export const readLogin = (api: string): Promise<Login | undefined> => readState<Login>(fileOf(api))

/** Commands take turns, because an issuer may end the session when a refresh token is used twice. */
export async function changeLogin<Next extends Login | undefined>(
  api: string,
  change: () => Promise<Next>,
): Promise<Next> {
  await mkdir(directory(), { recursive: true, mode: 0o700 })
  await chmod(directory(), 0o700)
  return withLock(directory(), async () => {
    const next = await change()
    await (next ? writeState(fileOf(api), next) : rm(fileOf(api), { force: true }))
    return next
  })
}
