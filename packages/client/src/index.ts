import { audit } from './audit.ts'
import { decisions } from './decisions.ts'
import { discovery } from './discovery.ts'
import { events } from './events.ts'
import { health } from './health.ts'
import { links } from './links.ts'
import { localContext } from './local-context.ts'
import { me } from './me.ts'
import { objects } from './objects.ts'
import { replicas } from './replicas.ts'
import { type ClientOptions, createRequest } from './request.ts'
import { requests } from './requests.ts'
import { revisions } from './revisions.ts'
import { tools } from './tools.ts'

export type {
  AccountLink,
  CatalogItem,
  DiscoveredTarget,
  Discovery,
  Health,
  HealthCheck,
  LocalContext,
  Manifest,
  Page,
  Problem,
  Resource,
  RevisionDetail,
  RevisionSummary,
  SyncRequest,
  SyncResult,
  ToolCatalog,
  ToolChange,
  ToolDefinition,
  ToolDiff,
  UnlinkResult,
  WriteOptions,
  WriteResult,
} from '@toolplane/api'
export type { Kind } from '@toolplane/model/schemaless'
export { ApiError, ConnectionError, mayBeStored } from './api-error.ts'
export type * from './audit.ts'
export type * from './decisions.ts'
export type * from './events.ts'
export type { FollowOptions } from './follow.ts'
export { hasRole } from './me.ts'
export type { ApplyOptions, DeleteOptions, GetOptions, ListOptions, PutOptions } from './objects.ts'
export { allItems, type PageOptions } from './pages.ts'
export type { ClientOptions } from './request.ts'
export { randomKey, type WriteOnceOptions } from './write-once.ts'

export function createClient(options: ClientOptions) {
  const request = createRequest(options)
  return {
    ...objects(request),
    ...tools(request),
    ...health(request),
    ...decisions(request),
    ...discovery(request),
    ...events(request),
    ...revisions(request),
    ...replicas(request),
    ...audit(request),
    ...localContext(request),
    ...requests(request),
    ...me(request),
    ...links(request),
  }
}

export type Client = ReturnType<typeof createClient>
