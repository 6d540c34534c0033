import type { Page, RevisionDetail, RevisionSummary } from '@toolplane/api'
import { allItems, type PageOptions } from './pages.ts'
import type { ApiRequest, CallOptions } from './request.ts'

export function revisions(request: ApiRequest) {
  /** One page of revisions. With `idempotencyKey`, the one that your write of that key stored, if any. */
  const page = ({ signal, ...query }: PageOptions & { idempotencyKey?: string } = {}) =>
    request<Page<RevisionSummary>>('GET', ['revisions'], { query, signal })

  return {
    revisions: page,
    allRevisions: (options: PageOptions = {}) => allItems(page, options),
    /** What one revision changed, and which replicas have it. */
    revision: (number: number, options: CallOptions = {}) =>
      request<RevisionDetail>('GET', ['revisions', number], options),
  }
}
