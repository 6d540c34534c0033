/** That a person has linked their account at a route's upstream. Toolplane writes it, and it holds no token. */
export interface AccountLinkSpec {
  route: string
  subject: string
  /** The issuer of the upstream's tokens. */
  authorizationServer: string
  /** It counts only while the route has this `linkBinding`. */
  binding: string
  /** Names its row in the broker's table. */
  id: string
}
