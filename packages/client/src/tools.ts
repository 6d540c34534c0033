import type {
  ApprovalResult,
  PlanOptions,
  RefreshResult,
  ToolCatalog,
  ToolDiff,
  WriteOptions,
} from '@toolplane/api'
import { defaultNamespace } from '@toolplane/model/schemaless'
import { allItems, type PageOptions } from './pages.ts'
import { type ApiRequest, asWrite, type CallOptions } from './request.ts'
import type { WriteOnceOptions } from './write-once.ts'

export interface ToolsOptions extends PageOptions {
  /** Default: `default`. */
  namespace?: string
  /** A revision, or a time with its zone. */
  asOf?: number | string
}

export interface CatalogOptions extends ToolsOptions {
  /** Also prompts, resource templates and instructions, each with its `kind`. */
  all?: boolean
}

export interface ToolDiffOptions extends ToolsOptions {
  /** Compare with the catalog of this revision or time, and not with what is approved. */
  since?: number | string
}

export type ToolWriteOptions = WriteOptions & CallOptions & Pick<ToolsOptions, 'namespace'>

const pathOf = (route: string, namespace = defaultNamespace) => [
  'namespaces',
  namespace,
  'toolroutes',
  route,
  'tools',
]

export function tools(request: ApiRequest) {
  /** One page of a route's catalog. */
  const page = (route: string, { namespace, signal, ...query }: CatalogOptions = {}) =>
    request<ToolCatalog>('GET', pathOf(route, namespace), { query, signal })

  return {
    tools: page,
    allTools: (route: string, options: CatalogOptions = {}) =>
      allItems((next: CatalogOptions) => page(route, next), options),
    /** One page of the tools that await approval, or that have changed. */
    toolDiff: (route: string, { namespace, signal, ...query }: ToolDiffOptions = {}) =>
      request<ToolDiff>('GET', [...pathOf(route, namespace), 'diff'], { query, signal }),
    /** Approves these definitions, or none if any of their tools has changed again. */
    approveTools: (
      route: string,
      digests: string[],
      { namespace, ...options }: ToolWriteOptions & PlanOptions & WriteOnceOptions = {},
    ) =>
      request<ApprovalResult>('POST', [...pathOf(route, namespace), 'approve'], {
        ...asWrite(options),
        body: { digests },
      }),
    /** Has the upstream probed now. */
    refreshTools: (route: string, { namespace, signal, ...query }: ToolWriteOptions = {}) =>
      request<RefreshResult>('POST', [...pathOf(route, namespace), 'refresh'], { query, signal }),
  }
}
