export interface CatalogTool {
  name: string
  /** Known only from a list that passed through the bridge. A probe that lacks it does not remove it. */
  sighted?: true
}

/** What a route's upstream says in `tools/list`. Toolplane writes it, under the route's name. */
export interface CatalogSpec {
  /** The upstream that said so. The catalog stops counting when the route points elsewhere. */
  upstream: string
  tools: CatalogTool[]
}
