import { type Note, planQuery, planResult } from '@toolplane/api'
import { fewNotes, isUndoable, type Undoing, undoing } from '@toolplane/audit'
import { limits, type World } from '@toolplane/model'
import { readRevisions } from '@toolplane/store'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { ApiProblem, notFound } from '../http/problems.ts'
import { write } from '../writes/pipeline.ts'
import { sendPlan } from '../writes/send-plan.ts'

const bulkChanges = 5000

function conflictOf(number: number, obstacles: Undoing['obstacles']): ApiProblem {
  const listed = obstacles.slice(0, limits.problemsPerAnswer)
  const unlisted = obstacles.length - listed.length
  const errors: { object?: string; message: string }[] = [
    { message: `revision ${number} cannot be undone whole, so nothing is undone` },
    ...listed,
    ...(unlisted > 0 ? [{ message: `and ${unlisted} more` }] : []),
    { message: `undo the later changes first, or roll back to revision ${number - 1}` },
  ]
  const detail = errors.map(({ object = '', message }) => `${object} ${message}`.trim()).join('\n')
  return new ApiProblem(409, 'cannot-undo', detail, { errors })
}

export function undoEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'undo',
    summary: 'Take back all of one revision, as a new one, and keep what came later',
    params: z.object({ number: z.coerce.number().int().min(1) }),
    querystring: planQuery,
    response: { 200: planResult, ...problems },
  }
  api.post('/v1/revisions/:number/undo', { schema, config: forRoleHolders }, async (request, reply) => {
    const { params, query, principal, rights } = request
    const { number } = params
    const [revision] = await readRevisions(context.database.db, number - 1, 1)
    if (!revision?.changes.some(({ namespace }) => rights.can('viewer', namespace)))
      throw notFound(`revision ${number}`)
    // It names no namespace, since the sender may not know of them all.
    if (!revision.changes.every(({ namespace }) => rights.can('editor', namespace))) {
      const detail = `undoing revision ${number} takes the editor role wherever it changed something, which ${principal.actor} lacks`
      throw new ApiProblem(403, 'forbidden', detail)
    }
    if (!revision.changes.some(isUndoable))
      throw new ApiProblem(409, 'cannot-undo', `revision ${number} changed no manifest and no approval`)

    let notes: Note[] = []
    const edits = (world: World) => {
      const undone = undoing(world, revision, { manager: principal.manager, takeOver: query.takeOver })
      if (undone.obstacles.length > 0) throw conflictOf(number, undone.obstacles)
      notes = fewNotes(undone.notes)
      return undone.edits
    }
    const reason = [`undo revision ${number}`, query.reason].filter(Boolean).join(': ')
    const bulk = revision.changes.length > bulkChanges
    const result = await write(context, { principal, query: { ...query, reason } }, { edits, bulk })
    return sendPlan(reply, { ...result, warnings: [...notes, ...result.warnings] })
  })
}
