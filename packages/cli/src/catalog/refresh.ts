import type { Client } from '@toolplane/client'
import { refreshHeader } from '@toolplane/model/schemaless'
import { locate } from '../arguments.ts'
import { Failure, hasStatus } from '../failure.ts'
import { type CallerFlags, gatewayToken } from '../gateway/caller.ts'
import { warn } from '../terminal/output.ts'

/** With a gateway token, the list also goes through the gateway as that caller's traffic. The API never sees the token. */
export async function refreshCatalog(client: Client, route: string, flags: CallerFlags): Promise<void> {
  const { namespace, name } = locate(route, flags)
  const probing = client.refreshTools(name, { namespace })
  if (!flags.as && !gatewayToken(flags)) {
    const { listed, promptsUnlisted, reason, message } = await probing
    if (promptsUnlisted) warn('warning: the upstream did not list its prompts, so the catalog may lack some')
    if (listed) return
    const remedy = 'Give a gateway token with --token or TOOLPLANE_GATEWAY_TOKEN, or in dev use --as.'
    throw new Failure([message, ...(reason === 'CredentialsRequired' ? [remedy] : [])])
  }
  // Listing is any caller's right, whether or not they may have the upstream probed.
  await probing.catch((error) => hasStatus(error, 403, 429) || Promise.reject(error))
  const { inSession } = await import('../gateway/session.ts')
  await inSession(route, flags, (session) => session.listTools(), { [refreshHeader]: '1' })
}
