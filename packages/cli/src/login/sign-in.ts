import { createClient } from '@toolplane/client'
import { consoleConfig } from '@toolplane/client/console-config'
import { Failure, hasStatus } from '../failure.ts'
import { print, warn } from '../terminal/output.ts'
import { requireSecure, revoke, signInByDevice } from './issuer.ts'
import { changeLogin, type Provider, readLogin } from './saved-login.ts'

export interface LoginFlags extends Partial<Provider> {
  scope: string
}

async function providerOf(api: string, flags: LoginFlags) {
  const { oidc } = await consoleConfig(api).catch((error: Error) => {
    if (hasStatus(error, 401, 403, 404)) return { oidc: undefined }
    throw new Failure(`cannot reach the API at ${api}: ${((error.cause ?? error) as Error).message}`)
  })
  const { issuer = oidc?.issuer, clientId = oidc?.clientId } = flags
  if (issuer && clientId) return { issuer, clientId, audience: oidc?.audience }
  throw new Failure(
    'the API names no client to sign in with; give --issuer and --client-id. A running dev needs no login',
  )
}

export async function signIn(api: string, flags: LoginFlags): Promise<void> {
  requireSecure('the API', api)
  const { audience, ...provider } = await providerOf(api, flags)
  const parameters = { scope: flags.scope, ...(audience && { audience }) }
  const login = await signInByDevice(provider, parameters, (page, code) =>
    warn([
      `To give ${api} a token from ${provider.issuer}, open`,
      `  ${page}`,
      `and confirm the code ${code}`,
    ]),
  )
  const { subject } = await createClient({ url: api, token: login.accessToken })
    .whoAmI()
    .catch((error) => {
      if (!hasStatus(error, 401)) throw error
      const remedy = `Client ${provider.clientId} must add the API's audience to its tokens, and no gateway's.`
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
  await revoke(login).catch(({ message }: Error) => {
    throw new Failure(`the sign-in is removed from this machine, but lasts until it expires: ${message}`)
  })
  print(`Signed out of ${api}.`)
}
