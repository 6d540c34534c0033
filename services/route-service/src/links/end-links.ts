import { outlivedLinks, removalOfLink, routeOfLink, type World } from '@toolplane/model'
import { startWorker } from '@toolplane/service-kit'
import { listDead } from '@toolplane/store/queries/account-tokens'
import type { Context } from '../context.ts'
import { systemAuthor } from '../writes/writer.ts'

/** Removes the links whose route has gone or changed, and those whose tokens are dead. Neither kind counts by then. */
export function endLinks(context: Context): { stop(): Promise<void> } {
  const { database, follower, writer, log } = context
  const touched = new Set(follower.world.objects.all('AccountLink').map(routeOfLink))

  async function remove(reason: string, find: (world: World) => ReturnType<typeof outlivedLinks>) {
    if (find(follower.world).length === 0) return
    await writer.commit(systemAuthor('links', reason), (world) => find(world).map(removalOfLink))
  }

  const worker = startWorker({ task: 'remove ended links', log, everyMs: 1000 }, async () => {
    const routes = [...touched]
    touched.clear()
    await remove('the route was deleted, or its upstream changed', (world) =>
      routes.flatMap((route) => outlivedLinks(world, route)),
    ).catch((error) => {
      for (const route of routes) touched.add(route)
      throw error
    })
    const dead = await listDead(database.db)
    await remove("the account's tokens no longer work", ({ objects }) =>
      dead.flatMap(({ id, namespace, name }) => {
        const link = objects.find({ kind: 'AccountLink', namespace, name })
        return link?.spec?.id === id ? [link] : []
      }),
    )
  })
  const unsubscribe = context.onRevision(({ routes }) => {
    for (const route of routes)
      if (follower.world.objects.referring('AccountLink', 'route', route).size > 0) touched.add(route)
    if (touched.size > 0) worker.wake()
  })
  return {
    stop() {
      unsubscribe()
      return worker.stop()
    },
  }
}
