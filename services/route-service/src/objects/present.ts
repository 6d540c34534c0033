import type { ObjectStatus, Resource } from '@toolplane/api'
import { gatewayKeyOf, type Kind, kinds, type Stored, serverIdOf } from '@toolplane/model'
import type { Context } from '../context.ts'
import type { Rights } from '../http/rights.ts'
import { statusFor } from '../rollout/redact.ts'
import { statusesOf } from '../rollout/status.ts'

function toResource(object: Stored<Kind>, status: ObjectStatus): Resource {
  const { kind, name, namespace, labels, annotations, manager, generation, revision, createdAt, spec } =
    object
  const metadata = {
    name,
    namespace: namespace || undefined,
    labels,
    annotations,
    manager,
    generation,
    revision,
    creationTimestamp: createdAt,
  }
  return { apiVersion: kinds[kind].apiVersion, kind, metadata, spec, status } as Resource
}

/** Conditions are not stored, so the past has none. */
export const presentPast = (object: Stored<Kind>): Resource =>
  toResource(object, {
    conditions: [],
    url: object.url,
    ...(object.kind === 'ToolRoute' && { serverId: serverIdOf(object), gateway: gatewayKeyOf(object) }),
    ...(object.kind === 'Toolset' && { gateway: gatewayKeyOf(object) }),
  })

export async function present(
  context: Context,
  rights: Rights,
  objects: Stored<Kind>[],
): Promise<Resource[]> {
  const statuses = await statusesOf(context, objects, rights.namespaces('viewer'))
  return objects.map((object, index) =>
    toResource(
      object,
      statusFor(rights, context.follower.world, object, statuses[index] ?? { conditions: [] }),
    ),
  )
}
