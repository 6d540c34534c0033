import type { AccountLink, UnlinkResult, WriteOptions } from '@toolplane/api'
import type { ApiRequest, CallOptions } from './request.ts'

const own = (route?: string) => ['me', 'links', ...(route?.split('/') ?? [])]

type UnlinkOptions = Omit<WriteOptions, 'takeOver'> & CallOptions

/** Accounts at upstreams. A route is NAMESPACE/NAME. */
export const links = (request: ApiRequest) => ({
  links: {
    /** The routes on which you have linked an account, or could. */
    list: (options: CallOptions = {}) => request<{ items: AccountLink[] }>('GET', own(), options),
    get: (route: string, options: CallOptions = {}) => request<AccountLink>('GET', own(route), options),
    begin: (route: string, options: CallOptions = {}) =>
      request<{ authorizationUrl: string }>('POST', own(route), options),
    finish: (callbackUrl: string, options: CallOptions = {}) =>
      request<AccountLink>('POST', own(), { ...options, body: { callbackUrl } }),
    remove: (route: string, { signal, ...query }: UnlinkOptions = {}) =>
      request<UnlinkResult>('DELETE', own(route), { query, signal }),
    /** Another person's: on one route, or on all. */
    removeAll: (subject: string, { signal, ...query }: UnlinkOptions & { route?: string } = {}) =>
      request<UnlinkResult>('DELETE', ['links'], { query: { ...query, subject }, signal }),
  },
})
