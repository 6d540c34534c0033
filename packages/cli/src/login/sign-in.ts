import { createClient } from '@toolplane/client'
import { consoleConfig } from '@toolplane/client/console-config'
import { Failure, hasStatus } from '../failure.ts'
import { print, warn } from '../terminal/output.ts'
import { requireSecure, revoke, signInByBrowser, signInByDevice } from './issuer.ts'
import { changeLogin, type Login, type Provider, readLogin } from './saved-login.ts'

export interface LoginFlags extends Partial<Pick<Provider, 'issuer' | 'clientId'>> {
  scope?: string
  browser?: boolean
  port: number
}

async function providerOf(api: string, flags: LoginFlags) {
  const { oidc } = await consoleConfig(api).catch((error: Error) => {
    if (hasStatus(error, 401, 403, 404)) return { oidc: undefined }
    throw new Failure(`cannot reach the API at ${api}: ${((error.cause ?? error) as Error).message}`)
  })
  const {
    issuer = oidc?.issuer,
    clientId = oidc?.clientId,
    scope = oidc?.scope ?? 'openid profile email',
  } = flags
  if (!issuer || !clientId) {
    throw new Failure(
      'the API names no client to sign in with; give --issuer and --client-id. A running dev needs no login',
    )
  }
  const relayed = oidc?.tokenPath && issuer === oidc.issuer && clientId === oidc.clientId
  const tokenEndpoint = relayed
    ? new URL(api).origin + new URL(oidc.tokenPath ?? '', api).pathname
    : undefined
  return {
    provider: { issuer, clientId, audience: oidc?.audience, tokenEndpoint },
    parameters: { ...oidc?.parameters, scope },
  }
}

/** The device flow also works over SSH, so it comes first. Many issuers keep it from a client that a web page uses. */
async function askIssuer(api: string, flags: LoginFlags): Promise<Login> {
  const { provider, parameters } = await providerOf(api, flags)
  const prompt = (page: string, more: string) =>
    warn([`To give ${api} a token from ${provider.issuer}, open`, `  ${page}`, more])
  if (!flags.browser && !provider.tokenEndpoint) {
    const login = await signInByDevice(provider, parameters, (page, code) =>
      prompt(page, `and confirm the code ${code}`),
    )
    if (!('unavailable' in login)) return login
    if (flags.clientId) {
      const remedy = 'Or give --browser, to sign in with a browser on this machine.'
      throw new Failure([
        `${flags.clientId} must be a public client that may use the device flow: ${login.unavailable}`,
        remedy,
      ])
    }
    warn(`The device flow cannot be used: ${login.unavailable}`)
  }
  return signInByBrowser(provider, parameters, flags.port, (page, redirect) =>
    prompt(page, `in a browser on this machine. It must be allowed to return to ${redirect}`),
  )
}

export async function signIn(api: string, flags: LoginFlags): Promise<void> {
  requireSecure('the API', api)
  const login = await askIssuer(api, flags)
  const { subject } = await createClient({ url: api, token: login.accessToken })
    .whoAmI()
    .catch((error) => {
      if (!hasStatus(error, 401)) throw error
      const remedy = `Client ${login.clientId} must add the API's audience to its tokens, and no gateway's.`
      throw new Failure([`the API refused the token: ${error.message}`, remedy], 'denied')
    })
  await changeLogin(api, async () => login)
  print(`Signed in to ${api} as ${subject}.`)
  if (process.env.TOOLPLANE_API?.trim() !== api) warn(`Commands use it while TOOLPLANE_API is ${api}`)
  if (process.env.TOOLPLANE_TOKEN) warn('Unset TOOLPLANE_TOKEN, which takes the place of this sign-in.')
}

/** The tokens are forgotten first, so that an issuer that is down cannot keep them on this machine. */
export async function signOut(api: string): Promise<void> {
  const login = await readLogin(api)
  if (!login) return print(`You are not signed in to ${api}.`)
  await changeLogin(api, async () => undefined)
  const revoked = await revoke(login).catch(({ message }: Error) => {
    throw new Failure(`the sign-in is removed from this machine, but lasts until it expires: ${message}`)
  })
  print(`Signed out of ${api}.`)
  if (!revoked) warn('The issuer revokes no tokens, so a copy of them would last until it expires.')
}
