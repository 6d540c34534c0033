/** What is local to one replica. Addresses are `host:port`. */
export interface ProxySite {
  port: number
  markerPort: number
  bridgeAddress: string
  /** How long the proxy waits for a decision. Default: 2. */
  bridgeTimeoutSeconds?: number
  /** The main issuer's keys. */
  jwksFile: string
  /** Those of further issuers, by each one's URL. */
  furtherJwksFiles?: Record<string, string>
  statsAddress: string
  readinessAddress: string
  /** The gateway agent's, through which streams pass. It shows `token` when it hands a request back. */
  relay?: { address: string; token: string }
  /** Where toolset-server listens. Without it no Toolset is served. */
  toolsetAddress?: string
  /** The path for each required file's id, named by its content. A route that needs any other is left out. */
  credentialFiles?: Record<string, string>
}
