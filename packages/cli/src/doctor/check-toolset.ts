import { SdkHttpError } from '@modelcontextprotocol/client'
import type { HealthCheck } from '@toolplane/api'
import { failed, passed, unchecked } from '@toolplane/api/health-checks'
import type { Resource } from '@toolplane/client'
import { keyOf, someOf } from '@toolplane/model/schemaless'
import type { Connection } from '../connection.ts'
import { readError } from '../gateway/refusal.ts'
import { whyNotReady } from '../readiness.ts'
import type { Way } from './check-hops.ts'
import { cut, tokenFault, unreachable } from './find-fault.ts'

const startServer =
  "Start `toolplane serve toolset-server`, and see that the gateway agent's TOOLPLANE_TOOLSET_ADDRESS names it."

function findToolsetFault(error: Error, url: string, headers: Record<string, string>): HealthCheck {
  if (error instanceof TypeError) return unreachable(url, error)
  if (!(error instanceof SdkHttpError)) return failed('toolset-server', cut(error.message), startServer)
  const text = String(error.data.text ?? '')
  const detail = cut(readError(text).message ?? text)
  if (error.status === 401) return tokenFault(detail, headers)
  if (error.status === 403)
    return failed('access', detail, 'Use a token that names a caller; `toolplane unblock` lifts a Block.')
  return failed('toolset-server', `answers ${error.status}: ${detail}`, startServer)
}

/** A Toolset lists from memory, so this shows nothing of its routes' upstreams. */
export const toToolset: Way = {
  hops: {
    gateway: 'answers',
    token: 'the gateway lets this caller in',
    'toolset-server': 'serves the Toolset',
    access: 'no Block names this caller',
  },
  listed: (count) => `this caller sees ${count}; \`doctor ROUTE\` tries a route's upstream`,
  last: 'tools',
  findFault: findToolsetFault,
}

/** A route with no catalog is asked at each caller's list, which goes out without it if it fails. */
async function checkCatalogs({ client }: Connection, { status }: Resource): Promise<HealthCheck[]> {
  const held = new Set(status.routes)
  const lacking: string[] = []
  try {
    for await (const route of client.listAll('ToolRoute', { signal: AbortSignal.timeout(5000) })) {
      const key = keyOf({ namespace: '', ...route.metadata })
      const { reason } = route.status.conditions.find(({ type }) => type === 'Catalogued') ?? {}
      if (held.has(key) && !route.status.tools && reason !== 'CredentialsRequired')
        lacking.push(`${key} (${reason})`)
    }
  } catch (error) {
    return [unchecked('catalogs', cut((error as Error).message))]
  }
  if (lacking.length === 0) return []
  return [unchecked('catalogs', `lists may lack the tools of ${someOf(lacking)}; try \`doctor ROUTE\``)]
}

export async function checkToolset(
  connection: Connection | undefined,
  key: string,
  found: Resource | Error | undefined,
): Promise<HealthCheck[]> {
  if (!connection || !found) return []
  const name = 'Toolset'
  if (found instanceof Error) return [failed(name, found.message, '`toolplane get toolsets -A` lists them.')]
  const problem = whyNotReady(found)
  if (problem) return [failed(name, problem, `\`toolplane get toolset ${key}\` shows its conditions.`)]
  const { status, message = '' } =
    found.status.conditions.find(({ type }) => type === 'ResolutionFailed') ?? {}
  const remedy =
    'Correct its globs, or see `toolplane get routes -A`. A route that is left out works at its own URL.'
  return [
    passed(name, `${key} is served`),
    status === 'True' ? failed('routes', message, remedy) : passed('routes', message),
    ...(await checkCatalogs(connection, found)),
  ]
}
