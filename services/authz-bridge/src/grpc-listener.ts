import { once } from 'node:events'
import { writeSync } from 'node:fs'
import type { Http2Server } from 'node:http2'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { type Server, ServerCredentials } from '@grpc/grpc-js'
import type { Address } from '@toolplane/service-kit'
import { attempt } from 'es-toolkit'
import pTimeout from 'p-timeout'
import { streamTableRenewer } from './stream-table.ts'

/** A GOAWAY frame that names the highest stream id: "open no more, and all that you have sent is served". */
const shutdownNotice = Buffer.from('000008' + '0700' + '00000000' + '7fffffff' + '00000000', 'hex')

const noticeMs = 1000

/** Node cannot send this frame: its own GOAWAY refuses the calls that are on their way, and gateways retry none. */
function sendNotice(socket: Socket): void {
  const { _handle: handle } = socket as { _handle?: { fd: number; writeQueueSize: number } }
  // Behind a queued write, the connection may be in the middle of a frame.
  if (socket.bytesWritten > 0 && handle?.writeQueueSize === 0)
    attempt(() => writeSync(handle.fd, shutdownNotice))
}

/** Accepts connections for a gRPC server. `leave` has its clients move elsewhere without losing a call. */
export async function listenFor(
  server: Server,
  bind: Address,
): Promise<{ port: number; leave(): Promise<void> }> {
  const injector = server.createConnectionInjector(ServerCredentials.createInsecure())
  // Private to grpc-js, which shows its sessions in no other way.
  const { http2Servers } = server as unknown as { http2Servers: Map<Http2Server, unknown> }
  for (const http2 of http2Servers.keys())
    http2.on('session', (session) => session.on('stream', streamTableRenewer(session)))
  const sockets = new Set<Socket>()
  const listener = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)))
    injector.injectConnection(socket)
  })
  await once(listener.listen(bind), 'listening')
  return {
    port: (listener.address() as AddressInfo).port,
    async leave() {
      const closed = once(listener.close(), 'close')
      for (const socket of sockets) sendNotice(socket)
      await pTimeout(closed, { milliseconds: noticeMs, message: false })
    },
  }
}
