import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { calculateJwkThumbprint, exportJWK, generateKeyPair, type JWK } from 'jose'
import { loopbackUrl, reservePort } from '../ports.ts'
import { withLock } from '../process-lock.ts'
import { readState, writeState } from '../state-file.ts'

export interface Identity {
  /** The `iss` of its tokens. It is part of every route's fingerprint, so it never changes. */
  issuer: string
  /** Private. */
  key: JWK
}

export const signingAlgorithm = 'ES256'

export async function createKey(): Promise<JWK> {
  const { privateKey } = await generateKeyPair(signingAlgorithm, { extractable: true })
  const key = await exportJWK(privateKey)
  return { ...key, kid: await calculateJwkThumbprint(key), alg: signingAlgorithm, use: 'sig' }
}

/** The dev directory's issuer, made on first use. */
export async function loadIdentity(dir: string): Promise<Identity> {
  const home = join(dir, 'issuer')
  const file = join(home, 'identity.json')
  await mkdir(home, { recursive: true, mode: 0o700 })
  return withLock(home, async () => {
    const saved = await readState<Identity>(file)
    if (saved) return saved
    const { port, release } = await reservePort()
    release()
    const identity = { issuer: loopbackUrl(port), key: await createKey() }
    await writeState(file, identity)
    return identity
  })
}
