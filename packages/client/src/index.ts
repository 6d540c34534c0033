import { audit } from './audit.ts'
import { decisions } from './decisions.ts'
import { discovery } from './discovery.ts'
import { events } from './events.ts'
import { health } from './health.ts'
import { localContext } from './local-context.ts'
import { objects } from './objects.ts'
import { replicas } from './replicas.ts'
import { type ClientOptions, createRequest } from './request.ts'
import { revisions } from './revisions.ts'
import { tools } from './tools.ts'

export type {
  Kind,
  LocalContext,
  Manifest,
  Page,
  Problem,
  Resource,
  RevisionDetail,
  RevisionSummary,
  WriteOptions,
  WriteResult,
} from '@toolplane/model'
export type { DiscoveredTarget, Discovery, SyncRequest, SyncResult } from '@toolplane/model/api/discovery'
export type { Health, HealthCheck } from '@toolplane/model/api/health'
export type {
  CatalogItem,
  ToolCatalog,
  ToolChange,
  ToolDefinition,
  ToolDiff,
} from '@toolplane/model/api/tools'
export { ApiError, ConnectionError } from './api-error.ts'
export type * from './audit.ts'
export type * from './decisions.ts'
export type * from './events.ts'
export type { FollowOptions } from './follow.ts'
export type { ApplyOptions, DeleteOptions, GetOptions, ListOptions, PutOptions } from './objects.ts'
export { allItems, type PageOptions } from './pages.ts'
export type { ClientOptions } from './request.ts'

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
  }
}

export type Client = ReturnType<typeof createClient>
