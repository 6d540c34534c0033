import type { Patch } from './build.ts'
import type { Cluster } from './cluster.ts'

export interface Variant {
  promise: number
  flaw: string
  service: string
  patch: Patch
  /** Starts the fault that brings the flaw out, and gives the way to end it. */
  provoke?(cluster: Cluster): () => void
}

const breakBridgeLinks = (setting: string, action: string) => (cluster: Cluster) => {
  const links = cluster.replicasOf('authz-bridge').flatMap((bridge) => bridge.links[setting])
  for (const link of links) link[action]()
  return () => links.map((link) => link.restore())
}

const missConfigs = ({ gateways }: Cluster) => {
  for (const gateway of gateways) gateway.set('miss')
  return () => gateways.map((gateway) => gateway.set('load'))
}

/** Builds with one protection taken out. The last two spoil the database, so they come last. */
export const variants: Variant[] = [
  {
    promise: 3,
    flaw: 'the syncer does not wait for the bridges',
    service: 'tuple-syncer',
    patch: { file: 'tuple-syncer/src/bridge-session.ts', old: 'if (!this.leased()) return', with: 'return;' },
    provoke: breakBridgeLinks('NATS_URL', 'blackhole'),
  },
  {
    promise: 4,
    flaw: 'the bridge ignores fingerprints',
    service: 'authz-bridge',
    patch: { file: 'toolplane/leased-source.ts', old: '!== question.fingerprint', with: '=== undefined' },
    provoke: missConfigs,
  },
  {
    promise: 6,
    flaw: 'the bridge allows when a check fails',
    service: 'authz-bridge',
    patch: { file: 'toolplane/decide.ts', old: "'check_failed'", with: "'allowed'" },
    provoke: breakBridgeLinks('OPENFGA_URL', 'cut'),
  },
  {
    promise: 7,
    flaw: 'the bridge cannot decide without a lease',
    service: 'authz-bridge',
    patch: {
      file: 'toolplane/decide.ts',
      old: ': stored)',
      with: ': undefined)',
    },
    provoke: breakBridgeLinks('NATS_URL', 'cut'),
  },
  {
    promise: 5,
    flaw: 'Ready does not wait for a gateway',
    service: 'route-service',
    patch: { file: 'rollout/route-status.ts', old: 'through >= revision', with: 'true' },
    provoke: missConfigs,
  },
  {
    promise: 1,
    flaw: 'some writes are acknowledged and not committed',
    service: 'route-service',
    patch: {
      file: 'store/src/database.ts',
      old: 'session.transaction(work, config)',
      with: `session.transaction((tx) => work(tx).then(async (made) => {
        if (/^write .*[37]$/.test(made?.reason)) await client.query('rollback')
        return made
      }), config)`,
    },
  },
  {
    promise: 2,
    flaw: 'only the first change of an apply is stored',
    service: 'route-service',
    patch: {
      file: 'writes/writer.ts',
      old: 'if (changes.length === 0)',
      with: 'changes.splice(1); if (changes.length === 0)',
    },
  },
]
