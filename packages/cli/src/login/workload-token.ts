import { readFile } from 'node:fs/promises'
import { unredirected } from '@toolplane/client/unredirected'
import { Failure } from '../failure.ts'
import { readLogin } from './saved-login.ts'

type TokenSource = () => Promise<string>

/** GitHub's tokens last five minutes, and a command may wait for longer. */
const renewAfterMs = 60_000

/** Read each time, since the kubelet replaces a projected token. */
const fromFile = (file: string) => async () => {
  const text = await readFile(file, 'utf8').catch((error) => {
    throw new Failure(`cannot read TOOLPLANE_TOKEN_FILE: ${error.message}`)
  })
  if (/^[\x21-\x7e]+$/.test(text.trim())) return text.trim()
  throw new Failure(`TOOLPLANE_TOKEN_FILE must hold one token and nothing else, which ${file} does not`)
}

async function askGitHub(address: string, bearer: string): Promise<string> {
  try {
    const url = new URL(address)
    // Never taken from the API, which could so have a token for the job's cloud account.
    url.searchParams.set('audience', process.env.TOOLPLANE_API_AUDIENCE?.trim() || 'toolplane-api')
    const headers = { authorization: `Bearer ${bearer}` }
    const response = await unredirected(fetch)(url, { headers, signal: AbortSignal.timeout(30_000) })
    if (!response.ok) throw new Error(`it answered ${response.status}`)
    const { value } = (await response.json()) as { value?: unknown }
    if (typeof value === 'string' && value) return value
    throw new Error('its answer holds no token')
  } catch (error) {
    throw new Failure(`GitHub Actions gave this job no token: ${(error as Error).message}`)
  }
}

function fromGitHub(address: string, bearer: string): TokenSource {
  let last: { token: string; at: number } | undefined
  return async () => {
    if (!last || performance.now() - last.at > renewAfterMs)
      last = { token: await askGitHub(address, bearer), at: performance.now() }
    return last.token
  }
}

/** How a pod or a CI job gets a token from its platform. A saved login comes before a job's own. */
export async function workloadToken(api: string): Promise<TokenSource | undefined> {
  const {
    TOOLPLANE_TOKEN_FILE: file,
    GITHUB_ACTIONS: inActions,
    ACTIONS_ID_TOKEN_REQUEST_URL: address,
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: bearer,
  } = process.env
  if (file) return fromFile(file)
  if (!(address || inActions) || (await readLogin(api))) return undefined
  if (address && bearer) return fromGitHub(address, bearer)
  throw new Failure(
    'TOOLPLANE_API is set, so TOOLPLANE_TOKEN must be too, or give the job `permissions: {id-token: write}`',
  )
}
