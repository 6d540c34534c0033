import type { Service } from '@toolplane/service-kit'

export const services = {
  'route-service': async () => (await import('@toolplane/route-service')).routeService,
  'catalog-prober': async () => (await import('@toolplane/catalog-prober')).catalogProber,
  'decision-logger': async () => (await import('@toolplane/decision-logger')).decisionLogger,
  'tuple-syncer': async () => (await import('@toolplane/tuple-syncer')).tupleSyncer,
  'config-publisher': async () => (await import('@toolplane/config-publisher')).configPublisher,
  'gateway-agent': async () => (await import('@toolplane/gateway-agent')).gatewayAgent,
  'authz-bridge': async () => (await import('@toolplane/authz-bridge')).authzBridge,
  'toolset-server': async () => (await import('@toolplane/toolset-server')).toolsetServer,
  'token-broker': async () => (await import('@toolplane/token-broker')).tokenBroker,
  operator: async () => (await import('@toolplane/operator')).operator,
  'status-writer': async () => (await import('@toolplane/status-writer')).statusWriter,
  'release-applier': async () => (await import('./release/release-applier.ts')).releaseApplier,
} satisfies Record<string, () => Promise<Service>>

export type ServiceName = keyof typeof services
