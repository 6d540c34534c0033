import { type Change, expiryOf, refOf, type Stored, type World } from '@toolplane/model'
import { startWorker } from '@toolplane/service-kit'
import type { Context } from '../context.ts'
import { systemAuthor } from '../writes/writer.ts'

const pendingExpiry = (object?: Stored): number =>
  (object?.kind === 'ToolGrant' || object?.kind === 'AgentGrant') && object.spec && !object.expired
    ? (expiryOf(object.spec) ?? Infinity)
    : Infinity

const grantsOf = ({ objects }: World): Stored[] => [...objects.all('ToolGrant'), ...objects.all('AgentGrant')]

const expire = (world: World, now: Date): Change[] =>
  grantsOf(world)
    .filter((grant) => pendingExpiry(grant) <= now.getTime())
    .map((before) => ({
      ...refOf(before),
      before,
      after: { ...before, expired: true, revision: world.revision + 1 },
    }))

/** Puts each expiry into history and so clears its tuples. Access has ended by then already, by their condition. */
export function recordExpiries(context: Context): { stop(): Promise<void> } {
  const { follower, writer, log } = context
  let next = 0
  const unsubscribe = context.onRevision(({ changes }) => {
    for (const { after } of changes) next = Math.min(next, pendingExpiry(after))
  })
  const worker = startWorker({ task: 'record expired grants', log, everyMs: 500 }, async () => {
    if (Date.now() < next) return
    await writer.commit(systemAuthor('expiry', 'the grant expired'), expire)
    next = grantsOf(follower.world).reduce(
      (soonest, grant) => Math.min(soonest, pendingExpiry(grant)),
      Infinity,
    )
  })
  return {
    stop() {
      unsubscribe()
      return worker.stop()
    },
  }
}
