/** How the console and `login` get a token for the API. */
export interface ConsoleSignIn {
  issuer: string
  clientId: string
  audience: string
  scope: string
  /** Further parameters of the authorization request. */
  parameters: Record<string, string>
  /** Where the API stands in for the token endpoint, to add the client's secret. */
  tokenPath?: string
}

/** What the console must know before anyone has signed in. */
export interface ConsoleConfig {
  /** Absent: the console takes a token instead. */
  oidc?: ConsoleSignIn
}
