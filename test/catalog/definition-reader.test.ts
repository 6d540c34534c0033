import { Bus } from '@toolplane/events'
import { definitionReader, serveDefinitions } from '@toolplane/events/definitions'
import { readDefinition } from '@toolplane/model'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { route } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const tools = range(250).map((n) => ({
  name: `t${n}`,
  description: 'é\n'.repeat(3000),
  inputSchema: { type: 'object' },
}))
const stored = new Map(tools.map(readDefinition).map(({ digest, json }) => [digest, json]))
const digests = [...stored.keys()]
const [first, second] = digests

let stack
let bus: Bus
beforeAll(async () => {
  stack = await startStack()
  bus = new Bus({ NATS_URL: [stack.environment.NATS_URL], NATS_REPLICAS: 1 }, testLog)
  await eventually(() => !bus.unready())
})
afterAll(async () => {
  await bus?.close()
  await stack?.stop()
})

test('the route service gives what is stored, over many messages, and nothing for other digests', async () => {
  await stack.apply(route('large', stack.keep(await startUpstream({ tools })).url))
  await stack.client.refreshTools('large')
  expect(await definitionReader(bus)([...digests, '0'.repeat(64)])).toEqual(stored)
})

describe("in the route service's place", () => {
  beforeAll(() => stack.services.routeService.stop())

  async function serve(textOf = (digest) => stored.get(digest)) {
    const asked = []
    const stop = serveDefinitions(bus, async (wanted) => {
      asked.push(...wanted)
      return new Map(wanted.map((digest) => [digest, textOf(digest)]))
    })
    onTestFinished(stop)
    return asked
  }

  test('a definition is asked for once, also by readers at the same moment', async () => {
    const [asked, read] = [await serve(), definitionReader(bus)]
    const answers = await Promise.all([read(digests), read([second, second]), read(digests.slice(200))])
    expect(answers.map(({ size }) => size)).toEqual([250, 1, 50])
    expect(await read(digests)).toEqual(stored)
    expect(asked).toEqual(digests)
  })

  test('an answer may be larger than the cache, which keeps the latest', async () => {
    const [asked, read] = [await serve(), definitionReader(bus, 30_000)]
    expect(await read(digests)).toEqual(stored)
    await read([first, digests.at(-1)])
    expect(asked).toEqual([...digests, first])
  })

  test('no text is taken that its digest does not cover', async () => {
    await serve((digest) =>
      JSON.stringify(digest === first ? { ...tools[0], description: 'other' } : { ...tools[1], more: 1 }),
    )
    expect(await definitionReader(bus)([first, second])).toEqual(new Map([[second, stored.get(second)]]))
  })

  test('no answer is an error, and is not remembered', async () => {
    const read = definitionReader(bus)
    await expect(read(digests)).rejects.toThrow(/no responders/)
    await serve()
    expect(await read(digests)).toEqual(stored)
  })
})
