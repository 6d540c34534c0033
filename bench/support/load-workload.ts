import { openDatabase } from '@toolplane/store'
import { sql } from 'drizzle-orm'
import type { Run } from '../section.ts'
import type { Installation } from './installation.ts'
import { timed, until } from './timing.ts'

/** Resolves when everything stored so far is in force. */
export const settle = ({ client, enforce }: Installation) =>
  client.get('ToolGateway', 'default', { namespace: 'tool-gateway' }).then((gateway) => enforce([gateway]))

export async function untilCatalogued({ client }: Installation): Promise<void> {
  const catalogued = async () => {
    for await (const { status } of client.listAll('ToolRoute', { limit: 1000 }))
      if (!status.tools) return false
    return true
  }
  await until('every route is catalogued', catalogued, 600, 1000)
}

export async function loadWorkload(installation: Installation, { workload, report }: Run): Promise<void> {
  const { client, upstream } = installation
  const { routes, grants } = workload.manifests(upstream.url)
  report({
    work: 'Apply of every route, to commit',
    value: await timed(() => client.apply(routes)),
    unit: 'ms',
  })
  report({
    work: 'Apply of every grant and team, to commit',
    value: await timed(() => client.apply(grants)),
    unit: 'ms',
  })
  await untilCatalogued(installation)
  await settle(installation)
  // Autovacuum would get to it within a minute, in the middle of some measurement.
  const openfga = await openDatabase({ DATABASE_URL: installation.openFgaDatabaseUrl })
  await Promise.all([openfga, installation.database].map(({ db }) => db.execute(sql`vacuum analyze`)))
  await openfga.close()
}
