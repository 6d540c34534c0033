import type { Note } from '@toolplane/api'
import { planQuery, planResult, rollbackRequest } from '@toolplane/api'
import { restoreApprovals, rollbackEdits, teamsLeftAlone, type Versions } from '@toolplane/audit'
import { describeRef, kindNames, routeKeyOf, type Stored, splitKey, term, type World } from '@toolplane/model'
import { readObjectsAt } from '@toolplane/store/queries/read-past'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { write } from '../writes/pipeline.ts'
import { sendPlan } from '../writes/send-plan.ts'
import { approvalsAt } from './approvals-at.ts'
import { allObjectsAt } from './objects-at.ts'
import { pointInHistory } from './point-in-history.ts'

export function rollbackEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'rollback',
    summary: 'Return a route, a namespace or everything to an earlier revision, as a new one',
    querystring: planQuery,
    body: rollbackRequest,
    response: { 200: planResult, ...problems },
  }
  api.post('/v1/rollback', { schema, config: forRoleHolders }, async (request, reply) => {
    const { body, query, principal, rights } = request
    const { route, toRevision } = body
    const namespace = route === undefined ? body.namespace : splitKey(route).namespace
    rights.require('editor', namespace, 'this rollback')
    await pointInHistory(context, String(toRevision))
    const earlier = route
      ? await readObjectsAt(context.database.db, toRevision, { terms: [term('route', route)] })
      : await allObjectsAt(context, toRevision, kindNames, namespace === undefined ? undefined : [namespace])
    const { revision: newest } = await pointInHistory(context)
    const approvals = await approvalsAt(context, earlier, toRevision, newest)
    const inScope = (object?: Stored) =>
      route ? routeKeyOf(object) === route : !!object && object.namespace === (namespace ?? object.namespace)

    let notes: Note[] = []
    const reason = query.reason ?? `roll back ${route ?? namespace ?? 'everything'} to revision ${toRevision}`
    function edits(world: World) {
      const { objects } = world
      const versions = new Map<string, Versions>(
        earlier.map((past) => [describeRef(past), { past, current: objects.find(past) }]),
      )
      for (const current of objects.everything().filter(inScope))
        if (!versions.has(describeRef(current))) versions.set(describeRef(current), { current })
      // A grant that was on another route then is deleted. Moving it back would open that route.
      const scoped = [...versions.values()].flatMap(({ past, current }) =>
        inScope(past) ? { past, current } : inScope(current) ? { current } : [],
      )
      const returning = rollbackEdits(scoped, principal.manager, new Date(), query.takeOver)
      const teams = namespace === undefined ? [] : teamsLeftAlone(world, returning.edits, toRevision)
      notes = [...returning.notes, ...teams]
      return [...returning.edits, ...restoreApprovals(world, approvals)]
    }
    const result = await write(context, { principal, query: { ...query, reason } }, { edits, bulk: !route })
    return sendPlan(reply, { ...result, warnings: [...notes, ...result.warnings] })
  })
}
