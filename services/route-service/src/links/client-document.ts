import { oauthClientOf } from '@toolplane/model'
import { z } from 'zod'
import type { Api } from '../http/api.ts'
import type { RouteServiceSettings } from '../settings.ts'

/** The client metadata documents, which authorization servers read with no token. */
export function serveClientDocuments(app: Api, { TOOLPLANE_CONSOLE_URL: url }: RouteServiceSettings): void {
  if (!url) return
  const schema = { hide: true, params: z.object({ name: z.string().regex(/^[a-z0-9.-]+$/) }) }
  app.get('/oauth/clients/:name', { schema }, async ({ params }) => oauthClientOf(url, params.name))
}
