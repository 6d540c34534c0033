import { once } from 'node:events'
import { connect, createServer } from 'node:http2'
import { text } from 'node:stream/consumers'
import { range } from 'es-toolkit'
import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { streamTableRenewer } from '../src/stream-table.ts'

test("this Node's table is found, and streams that are open across a copy still end with their session", async () => {
  let copies = 0
  const open = []
  const server = createServer().on('session', (session) => {
    const renew = streamTableRenewer(session)
    session.on('stream', (stream, headers) => {
      copies += Number(renew())
      if (headers[':path'] === '/held') open.push(stream)
      else stream.end(headers[':path'])
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const client = connect(`http://127.0.0.1:${server.address().port}`)
  client.request({ ':path': '/held' }).on('error', () => {})
  for (const index of range(100))
    expect(await text(client.request({ ':path': `/${index}` }))).toBe(`/${index}`)
  expect([copies, open[0].destroyed]).toEqual([3, false])
  client.destroy()
  await eventually(() => open[0].destroyed)
})
