import { readFile } from 'node:fs/promises'
import { loopbackUrl } from '@toolplane/dev-env/ports'
import { Bus, type Channel } from '@toolplane/events'
import { claimStore, connectFga } from '@toolplane/fga/owner'
import { createLogger } from '@toolplane/service-kit'
import { sql } from 'drizzle-orm'
import writeFileAtomic from 'write-file-atomic'
import { z } from 'zod'
import type { Installation } from './installation.ts'
import { median, sample, until } from './timing.ts'

const rounds = 200

/** A store with Toolplane's model that no syncer owns. `write` sends one Write with nothing around it. */
export async function scratchStore({ environment: { OPENFGA_URL } }: Installation, name: string) {
  const api = connectFga({ OPENFGA_URL, OPENFGA_STORE_NAME: name })
  const { storeId, modelId } = await claimStore(api, name, 'bench')
  return {
    async write(tuple_keys: object[]) {
      const body = JSON.stringify({ authorization_model_id: modelId, writes: { tuple_keys } })
      const response = await fetch(`${OPENFGA_URL}/stores/${storeId}/write`, { method: 'POST', body })
      if (!response.ok) throw new Error(await response.text())
      await response.arrayBuffer()
    },
  }
}

/** What a change cannot do without: an HTTP request, a commit, a Write, and two round trips over NATS. */
export async function changeFloor(installation: Installation): Promise<number> {
  const { database, upstream, environment } = installation
  const store = await scratchStore(installation, 'change-floor')
  await database.db.execute(sql`create table floor (number integer)`)
  const bus = new Bus({ NATS_URL: [environment.NATS_URL], NATS_REPLICAS: 1 }, createLogger('error'))
  const echo: Channel<number, number> = { subject: 'bench.echo', schema: z.number(), reply: z.number() }
  bus.subscribe(echo, (number) => number)
  await until('NATS answers', () => bus.request(echo, 1, 1000))
  const samples = await sample(rounds, async (index) => {
    await (await fetch(upstream.url)).arrayBuffer()
    await database.db.execute(sql`insert into floor values (${index})`)
    await bus.request(echo, index, 1000)
    await store.write([{ user: `user:${index}`, relation: 'caller', object: 'mcp:floor' }])
    await bus.request(echo, index, 1000)
  })
  await bus.close()
  return median(samples)
}

/** From renaming the proxy's present file, with only its marker changed, until the proxy serves that. */
export async function reloadFloor(
  { services, restart, configFile, environment }: Installation,
  count: number,
): Promise<number> {
  const readMarker = async () =>
    (await fetch(`${loopbackUrl(Number(environment.TOOLPLANE_PROXY_MARKER_PORT))}/revision`)).text()
  await services['gateway-agent'].stop()
  const [config, marker] = [await readFile(configFile, 'utf8'), await readMarker()]
  const samples: number[] = []
  while (samples.length < count) {
    const next = `floor-${performance.now()}`
    await writeFileAtomic(configFile, config.replace(`"body":"${marker}"`, `"body":"${next}"`), {
      fsync: false,
    })
    const start = performance.now()
    // agentgateway misses a rename now and then, and such a try does not count.
    await until('the proxy reloads', async () => (await readMarker()) === next, 10, 2).then(
      () => samples.push(performance.now() - start),
      () => {},
    )
  }
  await writeFileAtomic(configFile, config)
  await (await restart('gateway-agent')).ready()
  return median(samples)
}
