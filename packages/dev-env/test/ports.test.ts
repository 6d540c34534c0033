import { expect, test } from 'vitest'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { openPortBook } from '../src/boot/port-book.ts'
import { Teardown } from '../src/boot/teardown.ts'
import { reservePort, tryReservePort } from '../src/ports.ts'
import { serveHttp } from '../src/serve-http.ts'

test('a reserved port is given to no one else until it is released', async () => {
  const { port, release } = await reservePort()
  expect(port).toBeLessThan(32_768)
  expect(await tryReservePort(port)).toBeUndefined()
  release()
  expect((await reservePort(port)).port).toBe(port)
})

test('a port with a listener is refused, with the remedy', async () => {
  const server = await serveHttp(() => {})
  const book = await openPortBook(await temporaryDirectory(), true, new Teardown())
  await expect(book.insist('api', server.port)).rejects.toThrow(/is in use.*--port/)
  await server.stop()
})

test('a name keeps its port over a restart, and gets another when that is taken', async () => {
  const dir = await temporaryDirectory()
  async function run() {
    const teardown = new Teardown()
    const book = await openPortBook(dir, true, teardown)
    return Promise.all([book.take('nats'), book.take('bridge')]).finally(teardown.stop)
  }
  const [nats, bridge] = await run()
  expect(await run()).toEqual([nats, bridge])

  await reservePort(nats)
  const moved = await run()
  expect(moved[0]).not.toBe(nats)
  expect(moved[1]).toBe(bridge)
})
