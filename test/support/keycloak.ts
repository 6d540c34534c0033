import { startKeycloak } from '@toolplane/dev-env/programs/keycloak'
import { builtKeycloak } from './servers.ts'
import { temporaryDirectory } from './temporary-directory.ts'

/** For the hook that calls `startTestKeycloak`, which may have to install it first. */
export const keycloakTimeout = 900_000

async function succeed(url: string, request: RequestInit) {
  const response = await fetch(url, request)
  const text = await response.text()
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${text}`)
  return text ? JSON.parse(text) : undefined
}

/** Stands for the person at the browser: answers each form until there is none, or a redirect leads elsewhere. */
async function fillForms(start: URL, answers: Record<string, string>): Promise<URLSearchParams> {
  const cookies = new Map()
  let [url, body] = [start, undefined]
  for (let step = 0; url.origin === start.origin; step++) {
    const headers = { cookie: [...cookies.values()].join('; ') }
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' })
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split('=')[0], cookie.split(';')[0])
    const page = await response.text()
    const action = /<form[^>]* action="([^"]+)"/.exec(page)?.[1].replaceAll('&amp;', '&')
    const next = response.headers.get('location') ?? action
    if (!next && response.ok) break
    if (!next || step > 8) throw new Error(`the sign-in is stuck at: ${page}`)
    url = new URL(next, url)
    const code = /name="code" value="([^"]+)"/.exec(page)?.[1] ?? ''
    const asked = Object.entries(answers).filter(([name]) => page.includes(`name="${name}"`))
    body = action && new URLSearchParams([...asked, ['code', code]])
  }
  return url.searchParams
}

/** A real Keycloak with one realm, given in its export format. */
export async function startTestKeycloak(realm) {
  const { copyOf, adminPassword } = await builtKeycloak()
  const { url, stop } = await startKeycloak({
    dir: await temporaryDirectory(),
    realm: { enabled: true, ...realm },
    adminPassword,
    copyOf,
    onProgress: console.error,
  })

  async function token(form: Record<string, string>, realmName = realm.realm): Promise<string> {
    const endpoint = `${url}/realms/${realmName}/protocol/openid-connect/token`
    return (await succeed(endpoint, { method: 'POST', body: new URLSearchParams(form) })).access_token
  }

  return {
    url,
    issuer: `${url}/realms/${realm.realm}`,
    /** Posts this form to the token endpoint, and gives the access token. */
    token,
    fillForms,
    /** Calls the admin API, at a path under the realm. */
    async admin(method: string, path: string, body?: object) {
      const login = {
        grant_type: 'password',
        client_id: 'admin-cli',
        username: 'admin',
        password: adminPassword,
      }
      return succeed(`${url}/admin/realms/${realm.realm}${path}`, {
        method,
        headers: {
          authorization: `Bearer ${await token(login, 'master')}`,
          'content-type': 'application/json',
        },
        body: body && JSON.stringify(body),
      })
    },
    stop,
  }
}
