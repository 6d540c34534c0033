import type { Replicas } from '@toolplane/api'
import type { Rollout } from './rollout.ts'

export type Progress = Omit<Replicas['items'][number], 'lag'>

/** How far each running replica has got. */
export function* progressOf({ sync, gateways }: Rollout): Generator<Progress> {
  for (const gateway of [...gateways.gateways()].sort()) {
    for (const { replica, through, problem } of gateways.live(gateway))
      yield { part: 'gateway', name: replica, gateway, revision: through, problem }
  }
  // The syncer waits for the bridges and toolset-servers before it reports, so none is behind it.
  for (const { name, revision } of sync?.bridges ?? [])
    yield { part: 'authz-bridge', name, revision: Math.max(revision, sync?.through ?? 0) }
  for (const { name, revision } of sync?.toolsetServers ?? [])
    yield { part: 'toolset-server', name, revision: Math.max(revision, sync?.through ?? 0) }
  const problem = sync ? undefined : 'it has not reported'
  yield { part: 'tuple-syncer', name: 'leader', revision: sync?.through ?? 0, problem }
}
