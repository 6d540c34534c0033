import { startWorker } from '@toolplane/service-kit'
import type { Push } from './bridge-lease.ts'
import { type LeaseOptions, Session } from './lease-session.ts'

export interface HeldLease<State> {
  current(): State | undefined
  /** As last heard, which may be stale. */
  last(): State | undefined
  /** Gives the lease up, so that no revision waits for it to run out. */
  stop(): Promise<void>
}

const renewEveryMs = 500

/** Holds a lease whenever a syncer will give one. */
export function holdLease<Pushed extends Push, State>(
  options: LeaseOptions<Pushed, State>,
): HeldLease<State> {
  let session: Session<Pushed, State> | undefined
  let previous: State | undefined
  const worker = startWorker({ task: 'hold a lease', log: options.log, everyMs: renewEveryMs }, () => {
    if (!session || session.over) {
      previous = session?.latest ?? previous
      void session?.leave()
      session = new Session(options, worker.wake)
    }
    return session.extend()
  })
  return {
    current: () => session?.leased,
    last() {
      if (session?.latest) previous = undefined
      return session?.latest ?? previous
    },
    async stop() {
      // A join under way is not waited for: closing the bus ends it.
      void worker.stop()
      await session?.leave()
    },
  }
}
