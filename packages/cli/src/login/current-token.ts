import { Failure } from '../failure.ts'
import { changeLogin, type Login, readLogin } from './saved-login.ts'

const isFresh = ({ renewAt = Infinity }: Login) => Date.now() < renewAt

/** The token that `login` saved for this API, renewed if it is about to expire. */
export async function currentToken(api: string): Promise<string> {
  async function saved(): Promise<Login> {
    const login = await readLogin(api)
    if (login) return login
    throw new Failure('TOOLPLANE_API is set, so TOOLPLANE_TOKEN must be too, or run `toolplane login`')
  }

  const login = await saved()
  if (isFresh(login)) return login.accessToken
  const { renew } = await import('./issuer.ts')
  const renewed = await changeLogin(api, async () => {
    const latest = await saved()
    return isFresh(latest) ? latest : renew(latest)
  })
  return renewed.accessToken
}
