import {
  type ClusterBatchResult,
  type ClusterObject,
  clusterBatch,
  clusterBatchResult,
  clusterInventory,
  writeQuery,
} from '@toolplane/api'
import { describeRef, type Edit, isKind, type Kind, refOf, type Stored, type World } from '@toolplane/model'
import { isEqual } from 'es-toolkit'
import type { FastifyRequest } from 'fastify'
import type { Context } from '../context.ts'
import { type Api, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { heldForAgent } from '../writes/keep-agents.ts'
import { isHeldForHeader } from '../writes/keep-headers.ts'
import { write } from '../writes/pipeline.ts'
import { declare } from './declare.ts'

export const isFromCluster = (object: Stored | undefined): object is Stored<Kind> =>
  object?.manager === 'kubernetes' && isKind(object.kind)

async function operatorOnly({ principal }: FastifyRequest): Promise<void> {
  if (principal.manager !== 'kubernetes')
    throw new ApiProblem(403, 'forbidden', 'only the operator speaks for a cluster')
}

/**
 * A writer picks its own field manager, so the prefix keeps it from posing as a person. When the same
 * version is judged anew, as when consent is withdrawn, the change is the operator's.
 */
function actorOf(world: World, object: ClusterObject): string | undefined {
  const isNewVersion = !isEqual(world.objects.find(object)?.source, object.source)
  return isNewVersion && object.fieldManager ? `kubernetes:${object.fieldManager}` : undefined
}

export function clusterEndpoints(api: Api, context: Context): void {
  const { follower } = context

  const listing = { hide: true, response: { 200: clusterInventory, ...problems } }
  api.get('/v1/cluster', { schema: listing, preParsing: operatorOnly }, async () => {
    const stored = (await follower.catchUp()).objects.everything().filter(isFromCluster)
    return {
      items: stored.map(({ kind, namespace, name, source }) => ({ kind, namespace, name, uid: source?.uid })),
    }
  })

  const batch = { hide: true, body: clusterBatch, response: { 200: clusterBatchResult, ...problems } }
  api.post('/v1/cluster', { schema: batch, preParsing: operatorOnly }, async ({ principal, body }) => {
    const actors = new Set(body.objects.map((object) => actorOf(follower.world, object)))
    if (body.deleted.length > 0) actors.add(undefined)
    const actor = (actors.size === 1 && [...actors][0]) || principal.actor

    const given = new Map(body.objects.map((object) => [describeRef(object), object]))
    const refused: ClusterBatchResult['refused'] = []
    function edits(world: World, stated: Edit[]): Edit[] {
      const deletions = body.deleted.filter((ref) => isFromCluster(world.objects.find(ref)))
      const ours = stated.flatMap((edit) => {
        const object = given.get(describeRef(edit.ref)) as ClusterObject
        const current = world.objects.find(object)
        if (!current || current.manager === 'kubernetes') return { ...edit, actor: actorOf(world, object) }
        const { kind, namespace, name } = object
        const message = `Toolplane has a ${kind} of this name that is managed by ${current.manager}; delete that one for this one to take effect`
        refused.push({ kind, namespace, name, refusal: { reason: 'ManagedElsewhere', message } })
        return []
      })
      return [...deletions.map((ref) => ({ ref })), ...ours]
    }
    const stated = body.objects.map((one) => ({
      ref: refOf(one),
      object: declare(one),
    }))
    const request = { principal: { ...principal, actor }, query: writeQuery.parse({}) }
    const { revision } = await write(context, request, { stated, edits, unread: true })
    const held = [...body.deleted, ...body.objects].filter((ref) => {
      const stored = follower.world.objects.find(ref)
      return heldForAgent(stored) || isHeldForHeader(stored)
    })
    return { revision, refused, held }
  })
}
