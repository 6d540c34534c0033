import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { realpath, rm } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'

// A listening socket is the lock: unlike a file, it ends with a killed holder and lasts while one is suspended.
const abstractSockets = process.platform === 'linux'
/** Node 20 fills an abstract address to this size with zeros, and newer ones do not. A full one is the same in both. */
const addressBytes = 108

async function socketOf(dir: string): Promise<string> {
  const hash = createHash('sha256').update(await realpath(dir))
  const name = `toolplane-${hash.digest('hex').slice(0, 32)}.lock`
  return abstractSockets ? `\0${name}`.padEnd(addressBytes, '\0') : `/tmp/${name}`
}

export async function isLocked(dir: string): Promise<boolean> {
  const socket = connect(await socketOf(dir))
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy())
}

/** Gives the way to release the directory, or nothing when another holds it. */
export async function tryLock(dir: string): Promise<(() => Promise<void>) | undefined> {
  const path = await socketOf(dir)
  if (!abstractSockets && !(await isLocked(dir))) await rm(path, { force: true })
  const server = createServer((socket) => socket.destroy()).unref()
  try {
    await once(server.listen(path), 'listening')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return undefined
    throw error
  }
  return async () => void (await once(server.close(), 'close'))
}

/** Waits for its turn, however long that takes. */
export async function withLock<Result>(
  dir: string,
  work: () => Promise<Result>,
  onWait?: () => void,
): Promise<Result> {
  let release = await tryLock(dir)
  if (!release) onWait?.()
  while (!release) release = await sleep(50).then(() => tryLock(dir))
  return work().finally(release)
}
