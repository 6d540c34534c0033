import { accessSources, sourcesQuery } from '@toolplane/api'
import { expand, idOf, sourcesOf } from '@toolplane/audit'
import { isBlocked, splitKey } from '@toolplane/model'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'

export function sourcesEndpoint(api: Api, { follower }: Context): void {
  const schema = {
    operationId: 'listAccessSources',
    summary: 'The grants that give a subject a route or an agent',
    querystring: sourcesQuery,
    response: { 200: accessSources, ...problems },
  }
  api.get('/v1/access/sources', { schema, config: forRoleHolders }, async ({ query, rights }) => {
    const world = await follower.catchUp()
    const { subject, route = '' } = query
    const { namespace } = splitKey(route)
    rights.require('viewer', namespace)
    // An editor's plans show any team's members, but a tenant's viewer knows only those of granted teams.
    const knowsTeams = rights.can('viewer') || rights.can('editor', namespace)
    const members = knowsTeams && idOf('team', subject) ? expand(world, subject) : []
    const items = sourcesOf({ world, now: Date.now() }, query, members)
    return { items, blocked: isBlocked(world.objects, subject), revision: world.revision }
  })
}
