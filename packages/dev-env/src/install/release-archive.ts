import { createHash } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { mkdir, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { extract } from 'tar'
import { EnvHttpProxyAgent, fetch } from 'undici'
import type { Source } from './program.ts'

export interface Release {
  /** A tar file, compressed or not. */
  url: string
  /** Either lines of digest and file name, or a digest alone. */
  checksumsUrl: string
  algorithm?: 'sha256' | 'sha1'
  /** Leading folders to drop from each entry. */
  strip?: number
  /** Where the entries go, under the prefix. */
  into?: string
}

/** This machine, in the words of Go's release files. */
export const goPlatform = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch }

function publishedDigest(checksums: string, file: string): string | undefined {
  const rows = checksums
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+\*?/))
  return rows.find(([, name]) => name === file || (!name && rows.length === 1))?.[0]?.toLowerCase()
}

export async function unpack(file: string, cwd: string, strip: number): Promise<void> {
  await extract({ file, cwd, strip, preserveOwner: false, strict: true })
  await rm(file)
}

/** Nothing is unpacked until the whole archive matches its maker's checksum. */
export const releaseArchive = ({
  url,
  checksumsUrl,
  algorithm = 'sha256',
  strip = 0,
  into = 'bin',
}: Release): Source => ({
  description: `from ${url}`,
  lacks: async () => undefined,
  async install(prefix) {
    const dispatcher = new EnvHttpProxyAgent()
    async function download(address: string) {
      const response = await fetch(address, { dispatcher }).catch((error) => {
        throw new Error(`cannot reach ${address}: ${error.cause?.message ?? error.message}`)
      })
      if (!response.ok) throw new Error(`${address} answered ${response.status}`)
      return response
    }

    const [target, file] = [join(prefix, into), join(prefix, 'download')]
    const hash = createHash(algorithm)
    try {
      const expected = publishedDigest(await (await download(checksumsUrl)).text(), basename(url))
      if (!expected) throw new Error(`${checksumsUrl} has no checksum for ${basename(url)}`)
      await mkdir(target, { recursive: true })
      const { body } = await download(url)
      await pipeline(async function* () {
        for await (const chunk of body ?? []) {
          hash.update(chunk)
          yield chunk
        }
      }, createWriteStream(file))
      if (hash.digest('hex') !== expected) throw new Error(`${url} does not match its published checksum`)
    } finally {
      await dispatcher.destroy()
    }
    await unpack(file, target, strip)
  },
})
