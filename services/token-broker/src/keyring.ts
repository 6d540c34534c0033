import { hkdfSync } from 'node:crypto'
import type { Sealed, TokenRow } from '@toolplane/store/queries/account-tokens'
import { CompactEncrypt, compactDecrypt } from 'jose'
import { Problem } from './problem.ts'

const derive = (secret: string, use: string, bytes: number) =>
  Buffer.from(hkdfSync('sha256', secret, '', `toolplane account tokens: ${use}`, bytes))

/** Encrypts with the first key, and decrypts with any. */
export class Keyring {
  readonly currentId: string
  readonly olderIds: string[]
  readonly #keys: Map<string, Uint8Array>

  constructor(secrets: string[]) {
    this.#keys = new Map(
      secrets.map((secret) => [derive(secret, 'id', 8).toString('hex'), derive(secret, 'key', 32)]),
    )
    ;[this.currentId = '', ...this.olderIds] = this.#keys.keys()
  }

  has = (keyId: string): boolean => this.#keys.has(keyId)

  async seal(row: string, content: object): Promise<Sealed> {
    const sealed = await new CompactEncrypt(Buffer.from(JSON.stringify(content)))
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM', row })
      .encrypt(this.#keys.get(this.currentId) as Uint8Array)
    return { keyId: this.currentId, sealed }
  }

  /** What was sealed for one row does not open in another. */
  async open<Content>({ id, keyId, sealed }: Pick<TokenRow, 'id' | 'keyId' | 'sealed'>): Promise<Content> {
    const key = this.#keys.get(keyId ?? '')
    if (!key) throw new Problem('set-up', `TOOLPLANE_BROKER_KEYS lacks the key with id ${keyId}`)
    const opened = await compactDecrypt(sealed ?? '', key, { keyManagementAlgorithms: ['dir'] }).catch(
      () => {},
    )
    if (opened?.protectedHeader.row !== id)
      throw new Problem('set-up', `row ${id} of account_tokens is damaged`)
    return JSON.parse(Buffer.from(opened.plaintext).toString())
  }
}
