import { text } from 'node:stream/consumers'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { Pool } from 'undici'
import { asking, type Question } from './check-requests.ts'
import { connectGrpc, type GrpcDriver } from './grpc-driver.ts'
import { startService, untilLeased } from './service-process.ts'
import { inTurns, median, sample, throughput } from './timing.ts'

export const uncachedInFlight = 16
const replayed = 1000
// At a few hundred decisions a second, Node takes this long to optimise the bridge.
const warmUpSeconds = 15

/** Runs a further bridge for the length of `use`. */
async function withBridge<Result>(
  environment: Record<string, string>,
  use: (bridge: GrpcDriver) => Promise<Result>,
): Promise<Result> {
  const address = `${loopback}:${await freePort()}`
  const service = await startService('authz-bridge', { ...environment, EXT_AUTHZ_GRPC_BIND: address })
  await service.ready()
  if (environment.NATS_URL) await untilLeased(service)
  const bridge = connectGrpc(address)
  try {
    return await use(bridge)
  } finally {
    bridge.close()
    await service.stop()
  }
}

type Requests = [path: string, body: string][]
type Send = (path: string, body: string) => Promise<string>
type BridgeSettings = (openFgaUrl: string) => Record<string, string>

/** The requests that a bridge sends to OpenFGA for each question. */
async function recordChecks(
  send: Send,
  settings: BridgeSettings,
  questions: Question[],
): Promise<Requests[]> {
  const sent: Requests[] = []
  const relay = await serveHttp(async (request, response) => {
    const [path, body] = [String(request.url), await text(request)]
    if (path.endsWith('check')) sent.at(-1)?.push([path, body])
    response.end(await send(path, body))
  })
  await withBridge(settings(relay.url), (bridge) =>
    sample(questions.length, (index) => sent.push([]) && asking(bridge, questions)(index)),
  )
  await relay.stop()
  return sent
}

/** A bridge with no cache, and OpenFGA alone on the same checks. */
export async function againstOpenFga(
  url: string,
  settings: BridgeSettings,
  all: Question[],
  seconds: number,
) {
  const questions = all.slice(0, replayed)
  const pool = new Pool(url, { connections: uncachedInFlight })
  const send: Send = async (path, body) =>
    (await pool.request({ path, method: body ? 'POST' : 'GET', body: body || undefined })).body.text()
  const sent = await recordChecks(send, settings, questions)
  async function replay(index: number): Promise<void> {
    for (const [path, body] of sent[index % sent.length] ?? []) await send(path, body)
  }
  return withBridge(settings(url), async (bridge) => {
    const ask = asking(bridge, questions)
    await throughput(warmUpSeconds, uncachedInFlight, ask)
    const rateOf = (work: typeof ask) => () => throughput(seconds / 2, uncachedInFlight, work)
    const { ours, floor } = await inTurns(rateOf(ask), rateOf(replay))
    return {
      value: ours,
      against: { name: 'OpenFGA alone', value: floor },
      note: `median ${median(await sample(200, ask)).toPrecision(2)} ms alone`,
    }
  }).finally(() => pool.close())
}
