import { readFile, realpath, stat } from 'node:fs/promises'
import { join, sep } from 'node:path'
import { limits } from '@toolplane/model'

/** Its message is shown to users, so it never quotes a value. */
export class Unusable extends Error {}

export async function readInside(directory: string, file: string, maxBytes: number): Promise<string> {
  try {
    const [root, path] = await Promise.all([realpath(directory), realpath(join(directory, file))])
    if (!path.startsWith(root + sep)) throw new Unusable(`${file} leads out of the credentials directory`)
    const stats = await stat(path)
    if (!stats.isFile()) throw new Unusable(`${file} is not a file`)
    if (stats.size > maxBytes) throw new Unusable(`${file} is over ${maxBytes} bytes`)
    return await readFile(path, 'utf8')
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (!code) throw error
    throw new Unusable(code === 'ENOENT' ? `${file} does not exist` : `${file} cannot be read (${code})`)
  }
}

export async function readToken(directory: string, file: string): Promise<string> {
  const token = (await readInside(directory, file, limits.tokenBytes)).trim()
  if (!/^[ -~]+$/.test(token)) throw new Unusable(`${file} must hold one line of printable ASCII`)
  return token
}
