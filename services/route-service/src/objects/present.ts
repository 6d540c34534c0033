import type { ObjectStatus, Resource } from '@toolplane/api'
import {
  dependenciesOf,
  gatewayKeyOf,
  type Kind,
  keyOf,
  kinds,
  kindsWhere,
  type Stored,
  serverIdOf,
  World,
} from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import { readObjectsAt } from '@toolplane/store/queries/read-past'
import { toolNames } from '../catalog/tool-names.ts'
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

/** A world that is right about these routes and their tools. It lacks their grants, which are most of it. */
async function worldOfRoutes(db: Queries, revision: number, routes: Stored[]): Promise<World> {
  if (routes.length === 0) return new World()
  const refs = kindsWhere(({ defines }) => defines === 'route').flatMap((kind) =>
    routes.map(({ namespace, name }) => ({ kind, namespace, name })),
  )
  const parts = await readObjectsAt(db, revision, { refs, terms: ['GatewayDefaults'] })
  return World.of(revision, [...parts, ...(await readObjectsAt(db, revision, dependenciesOf(parts)))])
}

/** Conditions are not stored, so the past has none. */
export async function presentPast(
  db: Queries,
  revision: number,
  objects: Stored<Kind>[],
): Promise<Resource[]> {
  const routes = objects.filter(({ kind }) => kind === 'ToolRoute')
  const world = await worldOfRoutes(db, revision, routes)
  return objects.map((object) => {
    const served = world.route(keyOf(object))?.served
    return toResource(object, {
      conditions: [],
      url: object.url,
      ...(object.kind === 'ToolRoute' && {
        serverId: serverIdOf(object),
        gateway: gatewayKeyOf(object),
        ...(served && toolNames(world, served)),
      }),
      ...(object.kind === 'Toolset' && { gateway: gatewayKeyOf(object) }),
    })
  })
}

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
