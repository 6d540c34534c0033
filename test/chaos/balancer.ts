import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { startWorker } from '@toolplane/service-kit'
import { testLog } from '../support/log.ts'

/** As a Kubernetes Service: new connections go to a replica that was last seen ready, and open ones stay put. */
export async function startBalancer(replicas: { port: number; unready(): Promise<string | undefined> }[]) {
  const ready = new Set<number>()
  const sockets = new Set<Socket>()
  const probes = replicas.map((replica) =>
    startWorker({ task: 'probe a replica', log: testLog, everyMs: 250 }, async () => {
      if (await replica.unready()) ready.delete(replica.port)
      else ready.add(replica.port)
    }),
  )
  let turn = 0
  const server = createServer({ noDelay: true }, (client) => {
    if (ready.size === 0) return client.resetAndDestroy()
    const replica = connect({ host: loopback, port: [...ready][turn++ % ready.size], noDelay: true })
    for (const [from, to] of [
      [client, replica],
      [replica, client],
    ]) {
      sockets.add(from)
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from))
      from.pipe(to)
    }
  })
  const port = await freePort()
  await once(server.listen(port, loopback), 'listening')
  return {
    address: `${loopback}:${port}`,
    /** Whether it sends connections to every replica. */
    full: () => ready.size === replicas.length,
    async stop() {
      server.close()
      for (const socket of sockets) socket.destroy()
      await Promise.all(probes.map((probe) => probe.stop()))
    },
  }
}
