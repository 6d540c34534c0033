export interface CatalogTool {
  name: string
  /** Of the definition last seen. Absent when that is too large to keep. */
  digest?: string
  /** The resource that this definition names as its MCP App. */
  app?: string
  /** Its `readOnlyHint` is true. */
  readOnly?: true
  /** The dotted names that its input schema declares. */
  arguments?: string[]
  /** Known only from a list that passed through the bridge. A probe that lacks it does not remove it. */
  sighted?: true
  /** What probes are shown, while callers are shown something else. */
  probed?: string
  /** When the definition last changed, and how often callers' lists have changed it on that day. */
  changed?: { at: string; bySightings: number }
}

/** What a catalog holds besides tools. */
export const contentKinds = ['prompt', 'template', 'instructions'] as const

export type ContentKind = (typeof contentKinds)[number]

/** A resource template's name is its URI template, and that of the instructions is `instructions`. */
export interface CatalogContent extends CatalogTool {
  kind: ContentKind
}

export interface Approval {
  /** Absent for a tool. */
  kind?: ContentKind
  name: string
  digest: string
}

/** What a route's upstream says in `tools/list`. Toolplane writes it, under the route's name. */
export interface CatalogSpec {
  /** The upstream that said so. Its tools stop counting when the route points elsewhere. */
  upstream: string
  tools: CatalogTool[]
  content?: CatalogContent[]
  /** The last probe found tools past the first page. */
  paged?: true
  /** The last probe found a server from before MCP 2026-07-28. */
  older?: true
  /** Present while the route is pinned. An approval outlasts its tool, its upstream and its route. */
  approved?: Approval[]
  /** New definitions taken since the count was last reset. It bounds what an upstream can add to Postgres. */
  definitionsTaken?: number
  /** A probe found that this URL speaks another transport than the route had. */
  speaks?: { url: string; transport: 'http' | 'sse' }
  /** A probe found that this URL's name leads to the proxy's own machine. `upstream` is empty if nothing was listed before. */
  resolvesLocally?: { url: string; address: string }
}
