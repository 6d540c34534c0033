import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { freePort, loopback } from '@toolplane/dev-env/ports'

/** A link to a server of the test's that can catch one request on its way, and deliver it much later. */
export async function startSnare(target: string) {
  const url = new URL(target)
  const sockets = new Set<Socket>()
  let wanted: { text: string; take(deliver: (answer: string) => Promise<void>): void } | undefined

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: loopback, port: Number(url.port), noDelay: true })
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}))
    const pass = (chunk: Buffer) => {
      if (!wanted || !chunk.includes(wanted.text)) return void upstream.write(chunk)
      client.off('data', pass).off('close', end)
      upstream.unpipe(client).resume()
      wanted.take(async (answer) => {
        const answered = new Promise((resolve) =>
          upstream.on('data', (data) => data.includes(answer) && resolve(0)),
        )
        upstream.write(chunk)
        await answered
        client.destroy()
      })
      wanted = undefined
    }
    const end = () => upstream.end()
    upstream.pipe(client)
    client.on('data', pass).on('close', end)
  })
  const port = await freePort()
  await once(server.listen(port, loopback), 'listening')
  return {
    url: `${url.protocol}//${loopback}:${port}`,
    /** Catches the next request with this text. Gives the way to deliver it, which waits for an answer with that text. */
    catch: (text: string) =>
      new Promise<(answer: string) => Promise<void>>((take) => {
        wanted = { text, take }
      }),
    stop() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}
