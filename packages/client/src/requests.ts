import type {
  AccessRequestAnswer,
  AskForAccess,
  Page,
  RequestsQuery,
  RequestWriteOptions,
} from '@toolplane/api'
import { type ApiRequest, asWrite, type CallOptions } from './request.ts'
import type { WriteOnceOptions } from './write-once.ts'

export interface VerdictOptions extends RequestWriteOptions, WriteOnceOptions {
  reason?: string
  /** The `plan.version` that was read. */
  ifVersion?: string
}

export function requests(request: ApiRequest) {
  const close =
    (verb: string) =>
    (id: string, { reason, ifVersion, ...options }: VerdictOptions = {}) =>
      request<AccessRequestAnswer>('POST', ['requests', id, verb], {
        ...asWrite(options),
        body: { reason },
        headers: ifVersion === undefined ? {} : { 'if-match': `"${ifVersion}"` },
      })

  return {
    /** Requests for access. They take no role. */
    requests: {
      ask: (body: AskForAccess, options: RequestWriteOptions & WriteOnceOptions = {}) =>
        request<AccessRequestAnswer>('POST', ['requests'], { ...asWrite(options), body }),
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
