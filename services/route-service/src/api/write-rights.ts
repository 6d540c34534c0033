import {
  type Change,
  defaultServerId,
  describeRef,
  foreignNamespaceOf,
  idsClaimed,
  isDeclaredChange,
  keyOf,
  type ObjectRef,
  type Role,
  type Stored,
  serverKeyOf,
  serviceNamespaceOf,
  type World,
} from '@toolplane/model'
import { isClusterMatter } from '@toolplane/model/state/roles'
import { ApiProblem } from './problems.ts'
import type { Rights } from './rights.ts'

type Need = [role: Role, namespace: string, purpose: string]

function needToChange(ref: ObjectRef): Need {
  const purpose = `changing ${describeRef(ref)}`
  if (isClusterMatter(ref)) return ['admin', '', purpose]
  return [ref.kind === 'RoleGrant' ? 'admin' : 'editor', ref.namespace, purpose]
}

/** Comes before anything is looked up. An editor passes, and may restate what only an admin could change. */
export function requireReach(rights: Rights, ref: ObjectRef): void {
  if (!rights.can('editor', ref.namespace)) rights.require(...needToChange(ref))
}

function claimedIds(object?: Stored): string[] {
  if (object?.kind === 'RoutePolicy') return object.spec?.serverId ? [object.spec.serverId] : []
  return object?.kind === 'ToolRoute' ? idsClaimed(object, defaultServerId(object)) : []
}

/** In order: consent for a ToolServer's namespace comes before anything about that server is used. */
function* needsOf(change: Change, serverAt: (key: string) => Stored | undefined): Generator<Need> {
  const { before, after } = change
  yield needToChange(change)
  if (!after) return
  for (const id of claimedIds(after)) {
    const own = id === defaultServerId(after) || id.startsWith(`${after.namespace}.`)
    if (!own && !claimedIds(before).includes(id))
      yield ['admin', '', `claiming server id ${id}, which is outside ${after.namespace}.*,`]
  }
  const server = after.kind === 'ToolRoute' ? serverAt(serverKeyOf(after) ?? '') : after
  const published = [
    after.kind === 'ToolRoute' && foreignNamespaceOf(after),
    server?.url && serviceNamespaceOf(server.url),
  ]
  for (const namespace of published)
    if (namespace)
      yield ['editor', namespace, `publishing another namespace's server in ${describeRef(after)}`]
}

/** Judges what a write would really change, cascades included. `documentOf` places a refusal in the request. */
export function requireChanges(
  rights: Rights,
  world: World,
  changes: Change[],
  documentOf: (ref: ObjectRef) => number | undefined,
): void {
  if (rights.can('admin')) return
  const servers = new Map(
    changes.flatMap((one) => (one.kind === 'ToolServer' ? [[keyOf(one), one.after]] : [])),
  )
  const serverAt = (key: string) =>
    servers.has(key) ? servers.get(key) : world.objects.get('ToolServer', key)
  for (const change of changes.filter(isDeclaredChange)) {
    for (const need of needsOf(change, serverAt)) {
      const message = rights.refusal(...need)
      if (message)
        throw new ApiProblem(403, 'forbidden', message, {
          errors: [{ document: documentOf(change), message }],
        })
    }
  }
}
