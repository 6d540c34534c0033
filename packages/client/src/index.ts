import { localContext } from './local-context.ts'
import { objects } from './objects.ts'
import { type ClientOptions, createRequest } from './request.ts'
import { revisions } from './revisions.ts'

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
export { ApiError, ConnectionError } from './api-error.ts'
export type { ApplyOptions, DeleteOptions, GetOptions, ListOptions, PutOptions } from './objects.ts'
export type { PageOptions } from './pages.ts'
export type { ClientOptions } from './request.ts'

export function createClient(options: ClientOptions) {
  const request = createRequest(options)
  return { ...objects(request), ...revisions(request), ...localContext(request) }
}

export type Client = ReturnType<typeof createClient>
