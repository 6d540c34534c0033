import type { Patch } from './build.ts'
import type { Cluster } from './cluster.ts'
import { onCallPath } from './faults.ts'

export interface Variant {
  promise: number
  flaw: string
  /** What the checker must say. */
  caught: string[]
  services: string[]
  patch: Patch
  /** Starts the fault that brings the flaw out, and gives the way to end it. */
  provoke?(cluster: Cluster): () => unknown
}

const breakLinks =
  (services: string | string[], setting: string, action: string, delayMs?: number) => (cluster: Cluster) => {
    const links = [services]
      .flat()
      .flatMap(cluster.replicasOf)
      .flatMap((replica) => replica.links[setting])
    for (const link of links) link[action](delayMs)
    return () => links.map((link) => link.restore())
  }

/** A syncer that stops cleanly ends the bridges' leases at once. */
function stopSyncers(cluster: Cluster) {
  const syncers = cluster.replicasOf('tuple-syncer')
  const ended = Promise.all(syncers.map((syncer) => syncer.end('SIGTERM')))
  return () => ended.then(() => syncers.map((syncer) => syncer.start()))
}

const missConfigs = ({ gateways }: Cluster) => {
  for (const gateway of gateways) gateway.set('miss')
  return () => gateways.map((gateway) => gateway.set('load'))
}

/** Builds with one protection taken out. The last two spoil the database, so they come last. */
export const variants: Variant[] = [
  {
    promise: 3,
    flaw: 'the syncer does not wait for the bridges and the toolset-servers',
    caught: [
      'a call was allowed by what an enforced revision removed',
      'a list held what an enforced revision removed',
    ],
    services: ['tuple-syncer'],
    patch: { file: 'tuple-syncer/src/bridge-session.ts', old: 'if (!this.leased()) return', with: 'return;' },
    provoke: breakLinks(onCallPath, 'NATS_URL', 'blackhole'),
  },
  {
    promise: 4,
    flaw: 'the bridge ignores fingerprints',
    caught: ['a call was allowed that no revision allows'],
    services: ['authz-bridge'],
    patch: { file: 'toolplane/leased-source.ts', old: '=== question.fingerprint', with: '!== undefined' },
    provoke: missConfigs,
  },
  {
    promise: 6,
    flaw: 'the bridge allows when a check fails',
    caught: ['someone who never had a grant was allowed'],
    services: ['authz-bridge'],
    patch: { file: 'toolplane/decide.ts', old: "'check_failed'", with: "'allowed'" },
    provoke: breakLinks('authz-bridge', 'OPENFGA_URL', 'cut'),
  },
  {
    promise: 7,
    flaw: 'the bridge cannot decide without a lease',
    caught: ['a permitted call failed'],
    services: ['authz-bridge'],
    patch: {
      file: 'toolplane/decide.ts',
      old: ': stored)',
      with: ': undefined)',
    },
    provoke: stopSyncers,
  },
  {
    promise: 7,
    flaw: 'the bridge hangs without a lease',
    caught: ['a permitted call hung'],
    services: ['authz-bridge'],
    patch: {
      file: 'toolplane/decide.ts',
      old: ': stored)',
      with: ': () => deadline.within(() => new Promise(() => {})))',
    },
    provoke: stopSyncers,
  },
  {
    promise: 4,
    flaw: "the syncer deletes a changed route's tuples and writes them again",
    caught: ['a permitted call failed'],
    services: ['tuple-syncer'],
    patch: {
      file: 'tuple-syncer/src/store-sync.ts',
      old: 'this.#mirror.compare(scope, tuples)',
      with: '{ ...new TupleMirror().compare(scope, tuples), narrowing: this.#mirror.compare(scope, []).narrowing }',
    },
    provoke: breakLinks('tuple-syncer', 'OPENFGA_URL', 'slow', 50),
  },
  {
    promise: 5,
    flaw: 'Ready does not wait for the tuples',
    caught: ['a route was Ready before its tuples were written'],
    services: ['route-service'],
    patch: {
      file: 'rollout/route-status.ts',
      old: 'undefined : tuplesPending',
      with: 'undefined : undefined',
    },
    provoke: breakLinks('tuple-syncer', 'OPENFGA_URL', 'blackhole'),
  },
  {
    promise: 8,
    flaw: 'the later claim to a server id wins',
    caught: ["a call went to another tenant's upstream"],
    services: ['tuple-syncer', 'config-publisher', 'route-service'],
    patch: {
      file: 'routing/resolve-route.ts',
      old: 'claimedEarlier(rival, route)',
      with: 'claimedEarlier(route, rival)',
    },
  },
  {
    promise: 9,
    flaw: "the caller's token is forwarded to every upstream",
    caught: ['a token reached an upstream'],
    services: ['config-publisher', 'tuple-syncer', 'route-service'],
    patch: { file: 'routing/resolve-security.ts', old: 'forwardBearer: trusted &&', with: 'forwardBearer:' },
  },
  {
    promise: 9,
    flaw: "the API logs a gateway's token, and takes it",
    caught: ['a token was logged', "the API took a gateway's token"],
    services: ['route-service'],
    patch: {
      file: 'http/authenticate.ts',
      old: 'if (mark)',
      with: 'if (mark) console.error(token); if (false)',
    },
  },
  {
    promise: 5,
    flaw: 'Ready does not wait for a gateway',
    caught: ['a route was Ready before any proxy had it'],
    services: ['route-service'],
    patch: { file: 'rollout/route-status.ts', old: 'through >= revision', with: 'true' },
    provoke: missConfigs,
  },
  {
    promise: 1,
    flaw: 'some writes are acknowledged and not committed',
    caught: ['an acknowledged write is not in history'],
    services: ['route-service'],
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
    caught: ['a write is not one whole revision'],
    services: ['route-service'],
    patch: {
      file: 'writes/writer.ts',
      old: 'if (changes.length === 0)',
      with: 'changes.splice(1); if (changes.length === 0)',
    },
  },
]
