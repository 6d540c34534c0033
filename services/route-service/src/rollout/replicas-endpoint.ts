import { replicas } from '@toolplane/api'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { progressOf } from './progress.ts'

export function replicasEndpoint(api: Api, { follower, rollout }: Context): void {
  const schema = {
    operationId: 'listReplicas',
    summary: 'How far each replica has got, and the latest repairs of drift',
    response: { 200: replicas, ...problems },
  }
  api.get('/v1/replicas', { schema, config: forRoleHolders }, async ({ rights }) => {
    rights.require('viewer')
    const { revision } = await follower.catchUp()
    // The bridges are heard of only through the syncer.
    const reporting = Array.from(progressOf(rollout), (one) => ({
      ...one,
      silentSince: one.part === 'gateway' ? undefined : rollout.syncSilentSince?.toISOString(),
    }))
    const silent = rollout.gateways.allSilent().map(({ gateway, replica, through, since }) => ({
      part: 'gateway' as const,
      name: replica,
      gateway,
      revision: through,
      silentSince: since.toISOString(),
    }))
    const items = [...reporting, ...silent].map((one) => ({
      ...one,
      lag: Math.max(revision - one.revision, 0),
    }))
    return { revision, items, problem: rollout.cutOff(), repairs: rollout.sync?.repairs ?? [] }
  })
}
