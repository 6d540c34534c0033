import { createClient } from '@toolplane/client'
import { limits, World } from '@toolplane/model'
import { createWriter } from '@toolplane/route-service/writes/writer'
import { migrate, openDatabase } from '@toolplane/store'
import pg from 'pg'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startLoneRouteService } from '../support/lone-route-service.ts'
import { team } from '../support/manifests.ts'
import { createDatabase } from '../support/servers.ts'

test('a small write waits for one bulk write, and not for all that came before it', async () => {
  const database = await openDatabase({ DATABASE_URL: await createDatabase() })
  onTestFinished(() => database.close())
  await migrate(database)
  const writer = createWriter(database, { catchUp: async () => new World() })
  const order = []
  const commit = (name, bulk) => writer.commit({ actor: name }, () => order.push(name) && [], { bulk })
  await Promise.all([
    commit('first', true),
    commit('second', true),
    commit('third', true),
    commit('small', false),
  ])
  expect(order.indexOf('small')).toBeLessThan(order.indexOf('second'))
  expect(order).toHaveLength(4)
})

test("an apply of few objects and many bytes gets a bulk write's time from Postgres", async () => {
  const service = await startLoneRouteService()
  onTestFinished(service.stop)
  const client = createClient({ url: service.url, token: await service.token('user:alice') })
  const queries = vi.spyOn(pg.Client.prototype, 'query')
  onTestFinished(() => queries.mockRestore())
  const longerLimits = () => queries.mock.calls.filter(([, values]) => String(values) === '120s')
  const filler = { apiVersion: 'v1', kind: 'ConfigMap', data: 'x'.repeat(limits.requestBytes / 2) }
  await client.apply([team('one', []), filler])
  expect(longerLimits()).toHaveLength(0)
  await client.apply([team('two', []), filler, filler])
  expect(longerLimits()).toHaveLength(1)
})
