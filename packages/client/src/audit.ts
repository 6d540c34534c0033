import type {
  AccessGrid,
  AccessPage,
  AccessSources,
  DefaultToolset,
  ExplainListedQuery,
  ExplainQuery,
  Explanation,
  HistoryEntry,
  HistoryQuery,
  Identity,
  ListedExplanation,
  Manifest,
  Note,
  OffboardResult,
  Page,
  PlanOptions,
  PlanResult,
  ReportPage,
  ReportQuery,
  RollbackRequest,
  SourcesQuery,
  WhatCanQuery,
  WhoCanQuery,
} from '@toolplane/api'
import type { PageOptions } from './pages.ts'
import { type ApiRequest, asWrite, type CallOptions, type RequestOptions } from './request.ts'
import { type ExportFormat, parseInPieces, streamText } from './stream.ts'
import type { WriteOnceOptions } from './write-once.ts'

export type * from '@toolplane/api'
export type {
  FieldChange,
  HistoryEntry,
  HistoryQuery,
  PlanOptions,
  PlanResult,
  RollbackRequest,
} from '@toolplane/api'

/** A revision, or a time with its zone. */
export interface AsOf {
  asOf?: number | string
}

type Past<Query> = Omit<Query, 'asOf'> & AsOf

export function audit(request: ApiRequest) {
  const optionsOf = ({ signal, ...query }: CallOptions) => ({ signal, query }) as RequestOptions
  const ask =
    <Query, Answer>(...path: string[]) =>
    (query: Query & CallOptions) =>
      request<Answer>('GET', path, optionsOf(query ?? {}))
  const stream =
    <Query>(...path: string[]) =>
    (query: Query & CallOptions & { format?: ExportFormat }) =>
      streamText(request, [...path, 'export'], optionsOf(query ?? {}))

  return {
    /** One page of changes, newest first. */
    history: ask<Past<HistoryQuery> & PageOptions, Page<HistoryEntry>>('history'),
    whoCan: ask<Past<WhoCanQuery> & PageOptions, AccessPage>('access', 'who-can'),
    whatCan: ask<Past<WhatCanQuery> & PageOptions, AccessPage>('access', 'what-can'),
    /** One page of everyone who could call anything in a period. */
    accessReport: ask<ReportQuery & PageOptions, ReportPage>('access', 'report'),
    /** A route's subjects by its tools. Pages go through the subjects. */
    accessGrid: ask<{ route: string } & AsOf & PageOptions, AccessGrid>('access', 'grid'),
    /** The grants that give a subject a route or an agent, as after a revoke. */
    accessSources: ask<SourcesQuery, AccessSources>('access', 'sources'),
    explain: ask<Past<ExplainQuery>, Explanation>('access', 'explain'),
    /** As `explain`, for the name under which a Toolset lists a tool. */
    explainListed: ask<ExplainListedQuery, ListedExplanation>('access', 'explain-listed'),
    /** By the grants of its time, or with `now` by today's. */
    explainDecision: (id: string, options: CallOptions & { now?: boolean } = {}) =>
      request<Explanation>('GET', ['access', 'explain', id], optionsOf(options)),
    whoAmI: (options: CallOptions = {}) => request<Identity>('GET', ['whoami'], options),
    defaultToolset: (options: CallOptions = {}) => request<DefaultToolset>('GET', ['me', 'toolset'], options),

    rollback: (body: RollbackRequest, options: PlanOptions & WriteOnceOptions = {}) =>
      request<PlanResult>('POST', ['rollback'], { ...asWrite(options), body }),

    /** Takes back all of one revision, or nothing if a later one changed the same objects. */
    undo: (revision: number, options: PlanOptions & WriteOnceOptions = {}) =>
      request<PlanResult>('POST', ['revisions', revision, 'undo'], asWrite(options)),

    /** Blocks a subject and takes away all that it has, in one revision. */
    offboard: (subject: string, options: Omit<PlanOptions, 'takeOver'> & WriteOnceOptions = {}) =>
      request<OffboardResult>('POST', ['offboard'], { ...asWrite(options), body: { subject } }),

    /** Manifests that apply with no change. */
    exportState: (query: { namespace?: string } & AsOf & CallOptions = {}) =>
      parseInPieces<{ revision: number; items: Manifest[]; notes: Note[] }>(
        streamText(request, ['export'], optionsOf(query)),
      ),
    exportHistory: stream<Past<HistoryQuery>>('history'),
    exportWhoCan: stream<Past<WhoCanQuery>>('access', 'who-can'),
    exportWhatCan: stream<Past<WhatCanQuery>>('access', 'what-can'),
    exportAccessReport: stream<ReportQuery>('access', 'report'),
  }
}
