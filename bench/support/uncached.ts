import { text } from 'node:stream/consumers'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { Pool } from 'undici'
import { asking, type Question } from './check-requests.ts'
import { connectGrpc, type GrpcDriver } from './grpc-driver.ts'
import { startService } from './service-process.ts'
import { sample, throughput, until } from './timing.ts'

export const uncachedInFlight = 16

/** Runs a further bridge for the length of `use`. */
export async function withBridge<Result>(
  environment: Record<string, string>,
  use: (bridge: GrpcDriver) => Promise<Result>,
): Promise<Result> {
  const address = `${loopback}:${await freePort()}`
  const service = await startService('authz-bridge', { ...environment, EXT_AUTHZ_GRPC_BIND: address })
  await service.ready()
  if (environment.NATS_URL)
    await until('the bridge has a lease', () => service.metric('toolplane_bridge_leased'))
  const bridge = connectGrpc(address)
  try {
    return await use(bridge)
  } finally {
    bridge.close()
    await service.stop()
  }
}

/** Records the checks that a bridge sends for these questions, then gives the rate at which OpenFGA alone answers them. */
export async function openFgaRate(
  url: string,
  bridgeSettings: (url: string) => Record<string, string>,
  questions: Question[],
  seconds: number,
): Promise<number> {
  const pool = new Pool(url, { connections: uncachedInFlight })
  const send = async (path: string, body: string) =>
    (await pool.request({ path, method: body ? 'POST' : 'GET', body: body || undefined })).body.text()
  const sent: [path: string, body: string][][] = []
  const relay = await serveHttp(async (request, response) => {
    const [path, body] = [String(request.url), await text(request)]
    if (path.endsWith('check')) sent.at(-1)?.push([path, body])
    response.end(await send(path, body))
  })
  await withBridge(bridgeSettings(relay.url), (bridge) =>
    sample(Math.min(questions.length, 500), (index) => sent.push([]) && asking(bridge, questions)(index)),
  )
  await relay.stop()
  const rate = await throughput(seconds, uncachedInFlight, async (index) => {
    for (const [path, body] of sent[index % sent.length] ?? []) await send(path, body)
  })
  await pool.close()
  return rate
}
