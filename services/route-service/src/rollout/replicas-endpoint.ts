import { type Replicas, replicas } from '@toolplane/model/api/replicas'
import { type Api, forRoleHolders, problems } from '../api/api.ts'
import type { Context } from '../context.ts'
import type { Rollout } from './rollout.ts'

type Progress = Omit<Replicas['items'][number], 'lag'>

function* progressOf({ sync, gateways }: Rollout): Generator<Progress> {
  for (const gateway of [...gateways.gateways()].sort()) {
    for (const { replica, through, problem } of gateways.live(gateway))
      yield { part: 'gateway', name: replica, gateway, revision: through, problem }
  }
  // The syncer waits for the bridges before it reports, so none is behind it.
  for (const { name, revision } of sync?.bridges ?? [])
    yield { part: 'authz-bridge', name, revision: Math.max(revision, sync?.through ?? 0) }
  const problem = sync ? undefined : 'it has not reported'
  yield { part: 'tuple-syncer', name: 'leader', revision: sync?.through ?? 0, problem }
}

export function replicasEndpoint(api: Api, { follower, rollout }: Context): void {
  const schema = {
    operationId: 'listReplicas',
    summary: 'How far each running replica has got, and the latest repairs of drift',
    response: { 200: replicas, ...problems },
  }
  api.get('/v1/replicas', { schema, config: forRoleHolders }, async ({ rights }) => {
    rights.require('viewer')
    const { revision } = await follower.catchUp()
    const items = Array.from(progressOf(rollout), (one) => ({
      ...one,
      lag: Math.max(revision - one.revision, 0),
    }))
    return { revision, items, repairs: rollout.sync?.repairs ?? [] }
  })
}
