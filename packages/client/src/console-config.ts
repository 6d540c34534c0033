import type { ConsoleConfig } from '@toolplane/api'
import { ApiError, problemOf } from './api-error.ts'

/** How the console at this API signs people in. It takes no token. */
export async function consoleConfig(url: string): Promise<ConsoleConfig> {
  const response = await fetch(new URL('/console.json', url))
  if (!response.ok) throw new ApiError(await problemOf(response))
  return (await response.json()) as ConsoleConfig
}

const isJwt = (token: string) => /^eyJ[\w-]+\.[\w-]+\.[\w-]+$/.test(token)

/** Only Google can read its access tokens. Its ID tokens will do where the API's audience is the client. */
export const apiTokenOf = (
  { clientId, audience }: { clientId: string; audience?: string },
  { access_token, id_token }: { access_token: string; id_token?: string },
): string => (id_token && audience === clientId && !isJwt(access_token) ? id_token : access_token)
