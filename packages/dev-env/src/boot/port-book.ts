import { join } from 'node:path'
import { DevError } from '../dev-error.ts'
import { type ReservedPort, reservePort, tryReservePort } from '../ports.ts'
import { readState, writeState } from '../state-file.ts'
import type { Teardown } from './teardown.ts'

export interface PortBook {
  /** The same name gives the same port: in one run always, and in the next if it is still free. */
  take(name: string, preferred?: number): Promise<number>
  /** For a port that the user chose, where another will not do. */
  insist(name: string, port: number): Promise<void>
}

export async function openPortBook(dir: string, remember: boolean, teardown: Teardown): Promise<PortBook> {
  const file = join(dir, 'ports.json')
  const remembered = (remember && (await readState<Record<string, number>>(file))) || {}
  const taken = new Map<string, Promise<number>>()

  async function record(name: string, { port, release }: ReservedPort): Promise<number> {
    teardown.add(release)
    if (remember && remembered[name] !== port)
      await writeState(file, Object.assign(remembered, { [name]: port }))
    return port
  }

  return {
    take(name, preferred = remembered[name]) {
      const port = taken.get(name) ?? reservePort(preferred).then((reserved) => record(name, reserved))
      taken.set(name, port)
      return port
    },
    async insist(name, port) {
      const reserved = await tryReservePort(port)
      if (!reserved) {
        throw new DevError(
          `port ${port} is in use or not allowed. Stop what uses it, or pass --port with another number, or --port 0 for any free port.`,
        )
      }
      taken.set(name, Promise.resolve(await record(name, reserved)))
    },
  }
}
