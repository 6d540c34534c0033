import { type Kind, kinds, type ObjectStatus, type Resource, type Stored } from '@toolplane/model'
import type { Context } from '../context.ts'
import { statusesOf } from '../rollout/status.ts'

export function toResource(object: Stored<Kind>, status: ObjectStatus): Resource {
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

export async function present(context: Context, objects: Stored<Kind>[]): Promise<Resource[]> {
  const statuses = await statusesOf(context, objects)
  return objects.map((object, index) => toResource(object, statuses[index] ?? { conditions: [] }))
}
