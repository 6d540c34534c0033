import { randomUUID } from 'node:crypto'
import { chmod, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { startKeycloak } from '@toolplane/dev-env/programs/keycloak'
import { startOpenFga } from '@toolplane/dev-env/programs/openfga'
import { startPostgres } from '@toolplane/dev-env/programs/postgres'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { once } from 'es-toolkit'
import { createDatabase } from './servers.ts'

/** One Postgres and one OpenFGA serve the whole run. Each starts when a test first asks for its URL. */
export default async function setup() {
  const teardown = new Teardown()
  const root = await mkdtemp(join(tmpdir(), 'toolplane-test-'))
  teardown.add(() => rm(root, { recursive: true, force: true, maxRetries: 3 }))
  // Under root, Postgres runs as another user, who must be able to pass through.
  await chmod(root, 0o711)

  const onProgress = console.error
  const postgres = once(async () => {
    const settings = { fsync: 'off', full_page_writes: 'off' }
    return teardown.keep(await startPostgres({ dir: join(root, 'postgres'), settings, onProgress })).url
  })
  const openfga = once(async () => {
    const databaseUrl = await createDatabase(await postgres())
    return teardown.keep(await startOpenFga({ dir: join(root, 'openfga'), databaseUrl, onProgress })).url
  })
  // Most of Keycloak's start is work that a copy of its directory keeps.
  const keycloak = once(async () => {
    const [dir, adminPassword] = [join(root, 'keycloak'), randomUUID()]
    await (await startKeycloak({ dir, adminPassword, realm: { realm: 'unused' }, onProgress })).stop()
    return JSON.stringify({ copyOf: dir, adminPassword })
  })

  // The URL of Postgres holds its password, so the path is a secret.
  const secret = randomUUID()
  const servers = {
    [`/${secret}/postgres`]: postgres,
    [`/${secret}/openfga`]: openfga,
    [`/${secret}/keycloak`]: keycloak,
  }
  // A busy worker may not notice that an idle connection has timed out, so none is kept.
  const desk = teardown.keep(
    await serveHttp(async ({ url }, response) =>
      response.setHeader('connection', 'close').end(await servers[url]()),
    ),
  )
  process.env.TOOLPLANE_TEST_SERVERS = `${desk.url}/${secret}`
  process.env.TOOLPLANE_TEST_DIR = root
  return teardown.stop
}
