/** What the official client needs to sign in. Nothing listens at `redirectUrl`: a test follows `saved.signInUrl` itself. */
export function oauthClient(redirectUrl: string, clientId?: string) {
  const saved = { client: clientId && { client_id: clientId } }
  const keep = (name) => (value) => void Object.assign(saved, { [name]: value })
  const authProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    clientInformation: () => saved.client,
    saveClientInformation: keep('client'),
    state: () => 'a-state',
    tokens: () => saved.tokens,
    saveTokens: keep('tokens'),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: keep('verifier'),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: keep('discovery'),
    redirectToAuthorization: keep('signInUrl'),
  }
  return { authProvider, saved }
}
