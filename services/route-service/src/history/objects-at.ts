import type { Kind, Stored } from '@toolplane/model'
import { listObjectsAt } from '@toolplane/store/queries/read-past'
import type { Context } from '../context.ts'

/** All objects of some kinds at a revision, in order. `namespaces` absent: all, and the cluster's too. */
export async function allObjectsAt(
  { database }: Context,
  revision: number,
  kinds: Kind[],
  namespaces?: string[],
) {
  const lists: Stored[][] = []
  for (const kind of kinds) lists.push(await listObjectsAt(database.db, revision, { kind, namespaces }))
  return lists.flat() as Stored<Kind>[]
}
