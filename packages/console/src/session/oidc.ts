import type { ConsoleSignIn } from '@toolplane/api'
import { apiTokenOf } from '@toolplane/client/console-config'
import { consoleNoncePrefix } from '@toolplane/model/schemaless'
import { type SigninRedirectArgs, type User, UserManager, WebStorageStateStore } from 'oidc-client-ts'
import { navigate } from 'wouter/use-browser-location'
import type { Credentials } from './credentials.ts'

const callbackPath = '/signed-in'
const renewBeforeSeconds = 15

/** The authorization code flow with PKCE, as a public client. */
export async function oidcCredentials(oidc: ConsoleSignIn): Promise<Credentials> {
  const users = new UserManager({
    authority: oidc.issuer,
    client_id: oidc.clientId,
    redirect_uri: location.origin + callbackPath,
    post_logout_redirect_uri: `${location.origin}/`,
    scope: oidc.scope,
    extraQueryParams: oidc.parameters,
    metadataSeed: oidc.tokenPath ? { token_endpoint: location.origin + oidc.tokenPath } : undefined,
    automaticSilentRenew: false,
    stateStore: new WebStorageStateStore({ store: sessionStorage }),
  })

  let failure: Error | undefined
  if (location.pathname === callbackPath) {
    const user = await users.signinRedirectCallback().catch((error: Error) => {
      failure = error
    })
    navigate(typeof user?.state === 'string' ? location.origin + user.state : '/', { replace: true })
  }

  // Requests share one renewal, since a provider may take each refresh token only once.
  let renewal: Promise<User | null> | undefined
  async function token(): Promise<string> {
    const user = await users.getUser()
    if (!user) return ''
    if (!user.refresh_token || (user.expires_in ?? Infinity) > renewBeforeSeconds)
      return apiTokenOf(oidc, user)
    renewal ??= users.signinSilent().finally(() => {
      renewal = undefined
    })
    return apiTokenOf(oidc, (await renewal.catch(() => null)) ?? user)
  }

  const signIn = (more?: SigninRedirectArgs) =>
    users.signinRedirect({
      state: location.pathname + location.search,
      nonce: consoleNoncePrefix + crypto.randomUUID(),
      ...more,
    })

  return {
    failure,
    token,
    idToken: async () => (await users.getUser())?.id_token,
    signIn: () => signIn(),
    // With `max_age`, a provider must say when the sign-in took place.
    signInAgain: () => signIn({ prompt: 'login', max_age: 0 }),
    async signOut() {
      // Cognito has names of its own for these.
      const extraQueryParams = { client_id: oidc.clientId, logout_uri: `${location.origin}/` }
      // Not every provider can end its own session.
      await users
        .signoutRedirect({ extraQueryParams })
        .catch(() => users.removeUser().then(() => location.assign('/')))
    },
  }
}
