import { randomInt } from 'node:crypto'
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { DevError } from './dev-error.ts'

export const loopback = '127.0.0.1'

export const loopbackUrl = (port: number): string => `http://${loopback}:${port}`

export interface ReservedPort {
  port: number
  release(): void
}

/**
 * Holds a TCP port for a server that starts later or restarts, or gives nothing when it is in use.
 * The claim is the UDP port of that number, which other processes see and which ends with this one.
 */
export async function tryReservePort(port: number): Promise<ReservedPort | undefined> {
  const claim = createSocket('udp4').unref()
  const probe = createServer()
  try {
    await once(claim.bind(port, loopback), 'listening')
    await once(probe.listen(port, loopback), 'listening')
    await once(probe.close(), 'close')
    return { port, release: () => void claim.close() }
  } catch (error) {
    claim.close()
    if (['EADDRINUSE', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined
    throw error
  }
}

// Below the range from which systems number outgoing connections, and above the ports that fetch refuses.
const [lowestPort, highestPort] = [11_000, 32_000]

/** Takes `preferred` if that is free, and otherwise any port. */
export async function reservePort(preferred?: number): Promise<ReservedPort> {
  for (let attempt = 0; attempt < 200; attempt++) {
    const reserved = await tryReservePort((attempt === 0 && preferred) || randomInt(lowestPort, highestPort))
    if (reserved) return reserved
  }
  throw new DevError(`found no free port between ${lowestPort} and ${highestPort}`)
}

/** A port that stays reserved until this process ends. */
export const freePort = async (): Promise<number> => (await reservePort()).port
