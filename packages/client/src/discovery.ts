import type { Discovery, PlanOptions, SyncRequest, SyncResult } from '@toolplane/api'
import { type ApiRequest, asWrite, type CallOptions } from './request.ts'
import type { WriteOnceOptions } from './write-once.ts'

export const discovery = (request: ApiRequest) => ({
  /** Asks the gateways in the route service's settings for their targets now. */
  discover: ({ namespace, signal }: CallOptions & { namespace?: string } = {}) =>
    request<Discovery>('GET', ['discovery'], { query: { namespace }, signal }),
  /** Gives the new ones among them routes. */
  syncDiscovered: (body: SyncRequest = {}, options: PlanOptions & WriteOnceOptions = {}) =>
    request<SyncResult>('POST', ['discovery', 'sync'], { ...asWrite(options), body }),
})
