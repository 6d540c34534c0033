import type { Bus } from '@toolplane/events'
import type { Logger, Resolver } from '@toolplane/service-kit'
import type { Queries, WorldFollower } from '@toolplane/store'
import type { Keyring } from './keyring.ts'
import type { BrokerMetrics } from './metrics.ts'
import type { BrokerSettings } from './settings.ts'

export interface Context {
  settings: BrokerSettings
  db: Queries
  bus: Bus
  follower: WorldFollower
  keyring: Keyring
  log: Logger
  metrics: BrokerMetrics
  resolve: Resolver
}
