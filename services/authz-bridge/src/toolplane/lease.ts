import { startWorker } from '@toolplane/service-kit'
import { type LeaseOptions, Session } from './lease-session.ts'
import type { Leased } from './leased-source.ts'
import type { RouteIndex } from './route-index.ts'

export interface Lease {
  current(): Leased | undefined
  /** As last heard. It may be stale, so it is for the log alone. */
  lastIndex(): RouteIndex | undefined
  /** Gives the lease up, so that no revision waits for it to run out. */
  stop(): Promise<void>
}

const renewEveryMs = 500

/** Holds a lease whenever a syncer will give one. */
export function startLease(options: LeaseOptions): Lease {
  let session: Session | undefined
  let previous: RouteIndex | undefined
  const worker = startWorker({ task: 'hold a lease', log: options.log, everyMs: renewEveryMs }, () => {
    if (!session || session.over) {
      previous = session?.latest?.index ?? previous
      void session?.leave()
      session = new Session(options, worker.wake)
    }
    return session.extend()
  })
  return {
    current: () => session?.leased,
    lastIndex: () => session?.latest?.index ?? previous,
    async stop() {
      // A join under way is not waited for: closing the bus ends it.
      void worker.stop()
      await session?.leave()
    },
  }
}
