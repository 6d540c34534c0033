import { applyQuery, type Note, planResult } from '@toolplane/api'
import { checkInSteps, deletionSchema, ManifestError, manifestSchemas } from '@toolplane/manifests'
import { type Change, type Kind, kindNames, type Stored } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { allowanceOf, isOversize, jsonLines } from '../http/json-lines-body.ts'
import { documentsOf, manifestTypes, validateAllButBody } from '../http/manifest-body.ts'
import { write } from '../writes/pipeline.ts'
import { sendPlan } from '../writes/send-plan.ts'
import { requireRole } from '../writes/write-rights.ts'
import { withoutEndedRequests } from './ended-requests.ts'
import { expiringIn } from './expires-in.ts'
import { leftNotes, pruned, refuseOwnRolePruned } from './prune.ts'
import { withUndone } from './undone.ts'

// Manifests and the subjects that they list.
const bulkSize = 5000

const document = z.union([...kindNames.map((kind) => manifestSchemas[kind]), deletionSchema])

export function applyEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'apply',
    summary: 'Store manifests and deletions as one revision, whole or not at all',
    consumes: [...(manifestTypes ?? []), jsonLines],
    querystring: applyQuery,
    body: z.union([document, z.array(document)]),
    response: { 200: planResult, ...problems },
  }
  api.post(
    '/v1/apply',
    { schema, config: forRoleHolders, validatorCompiler: validateAllButBody },
    async (request, reply) => {
      const { query, principal, rights } = request
      const { prune = [], pruneCluster } = query
      const planning = !!query.dryRun
      for (const namespace of prune) requireRole(rights, ['editor', namespace, 'pruning'], planning)
      if (pruneCluster) requireRole(rights, ['admin', '', "pruning the cluster's objects"], planning)
      const allowance = allowanceOf(request)
      const documents = documentsOf(request, allowance.documents)
      const { manifests, deletions, skipped, subjects } = await inSteps(
        checkInSteps(documents, true, allowance),
      )
      const pruning = prune.length > 0 || pruneCluster
      // Most likely the wrong directory, and everything would go.
      if (pruning && manifests.length === 0)
        throw new ManifestError([{ message: "pruning takes at least one manifest of Toolplane's" }])
      let left: Stored[] | undefined
      let made: Change[] = []
      let passedOver: Note[] = []
      const result = await write(context, request, {
        viewersMayPlan: true,
        stated: [...manifests.map((checked) => ({ ref: checked.object, ...checked })), ...deletions],
        typed: { documents, manifests },
        edits(world, given, now) {
          const { edits, notes } = query.takeOver
            ? { edits: given, notes: [] }
            : withoutEndedRequests(world, given)
          passedOver = notes
          const stated = query.expiresIn ? expiringIn(query.expiresIn, edits, now) : edits
          if (!pruning) return stated
          const absent = pruned(world, query, principal.manager, stated)
          left = rights.can('viewer') ? absent.left : undefined
          return [...stated, ...absent.deletions]
        },
        check(world, changes) {
          made = changes
          if (pruneCluster && rights.can('admin')) refuseOwnRolePruned(principal, world, changes)
        },
        bulk: pruning || manifests.length + subjects > bulkSize || isOversize(request),
      })
      const warnings = [...passedOver, ...leftNotes(left ?? []), ...result.warnings]
      const notPruned = left?.map(({ kind, name }) => ({ kind: kind as Kind, name }))
      const changes = planning ? await withUndone(context, rights, result, made) : result.changes
      return sendPlan(reply, { ...result, changes, skipped, warnings, notPruned })
    },
  )
}
