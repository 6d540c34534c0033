import {
  checkInSteps,
  deletionSchema,
  describeRef,
  isKind,
  kindNames,
  type Manager,
  ManifestError,
  manifestSchemas,
  refOf,
  type World,
} from '@toolplane/model'
import { applyQuery, planResult } from '@toolplane/model/api/plans'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from './api.ts'
import { documentsOf, manifestTypes, validateAllButBody } from './manifest-body.ts'
import { plannedWrite } from './planned-write.ts'
import type { RequestedEdit } from './write.ts'

// Manifests and the subjects that they list.
const bulkSize = 5000

const document = z.union([...kindNames.map((kind) => manifestSchemas[kind]), deletionSchema])

/** Deletions of the manager's objects in these namespaces that the edits do not name. Blocks have no namespace. */
function pruned(
  world: World,
  namespaces: string[],
  manager: Manager,
  edits: RequestedEdit[],
): RequestedEdit[] {
  if (namespaces.length === 0) return []
  const within = new Set(namespaces)
  const named = new Set(edits.map(({ ref }) => describeRef(ref)))
  return world.objects
    .everything()
    .filter((one) => within.has(one.namespace) && isKind(one.kind) && one.manager === manager)
    .flatMap((one) => (named.has(describeRef(one)) ? [] : { ref: refOf(one) }))
}

export function applyEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'apply',
    summary: 'Store manifests and deletions as one revision, whole or not at all',
    consumes: manifestTypes,
    querystring: applyQuery,
    body: z.union([document, z.array(document)]),
    response: { 200: planResult, ...problems },
  }
  api.post(
    '/v1/apply',
    { schema, config: forRoleHolders, validatorCompiler: validateAllButBody },
    async (request) => {
      const { prune = [] } = request.query
      for (const namespace of prune) request.rights.require('editor', namespace, 'pruning')
      const { manifests, deletions, skipped, subjects } = await inSteps(
        checkInSteps(documentsOf(request), true),
      )
      // Most likely the wrong directory, and everything would go.
      if (prune.length > 0 && manifests.length === 0)
        throw new ManifestError([{ message: "pruning takes at least one manifest of Toolplane's" }])
      const edits = [...manifests.map((checked) => ({ ref: checked.object, ...checked })), ...deletions]
      const result = await plannedWrite(
        context,
        request,
        (world) => [...edits, ...pruned(world, prune, request.principal.manager, edits)],
        manifests.length + subjects > bulkSize,
      )
      return { ...result, skipped }
    },
  )
}
