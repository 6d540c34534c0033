import type {
  AccessRequestAnswer,
  AskForAccess,
  Page,
  RequestsQuery,
  RequestWriteOptions,
} from '@toolplane/api'
import type { ApiRequest, CallOptions } from './request.ts'

export interface VerdictOptions extends RequestWriteOptions, CallOptions {
  reason?: string
  /** The `plan.version` that was read. */
  ifVersion?: string
}

export function requests(request: ApiRequest) {
  const close =
    (verb: string) =>
    (id: string, { signal, reason, ifVersion, ...query }: VerdictOptions = {}) =>
      request<AccessRequestAnswer>('POST', ['requests', id, verb], {
        query,
        signal,
        body: { reason },
        headers: ifVersion === undefined ? {} : { 'if-match': `"${ifVersion}"` },
      })

  return {
    /** Requests for access. They take no role. */
    requests: {
      ask: (body: AskForAccess, { signal, ...query }: RequestWriteOptions & CallOptions = {}) =>
        request<AccessRequestAnswer>('POST', ['requests'], { query, signal, body }),
      /** One page of those that you made or may judge, newest first. */
      list: ({ signal, ...query }: RequestsQuery & CallOptions = {}) =>
        request<Page<AccessRequestAnswer>>('GET', ['requests'], { query, signal }),
      get: (id: string, options: CallOptions = {}) =>
        request<AccessRequestAnswer>('GET', ['requests', id], options),
      approve: close('approve'),
      deny: close('deny'),
      cancel: close('cancel'),
    },
  }
}
