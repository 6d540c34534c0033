import type { AccountLink, UnlinkResult, WriteOptions } from '@toolplane/api'
import { type ApiRequest, asWrite, type CallOptions } from './request.ts'
import type { WriteOnceOptions } from './write-once.ts'

const own = (route?: string) => ['me', 'links', ...(route?.split('/') ?? [])]

type UnlinkOptions = Omit<WriteOptions, 'takeOver'> & WriteOnceOptions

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
    remove: (route: string, options: UnlinkOptions = {}) =>
      request<UnlinkResult>('DELETE', own(route), asWrite(options)),
    /** Another person's: on one route, or on all. */
    removeAll: (subject: string, options: UnlinkOptions & { route?: string } = {}) =>
      request<UnlinkResult>('DELETE', ['links'], asWrite({ ...options, subject })),
  },
})
