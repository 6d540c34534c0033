import { serveHttp } from '@toolplane/dev-env/serve-http'
import { expect, onTestFinished, test } from 'vitest'
import { freePort } from '../../../test/support/servers.ts'
import { ProxyLife } from '../src/proxy-life.ts'
import { proxyProbe } from '../src/proxy-probe.ts'

/** A proxy's two ports, and an agent's view of it once both are open. */
async function watched(tag = 'v1.5.0') {
  const [markerPort, port] = [await freePort(), await freePort()]
  const answer = async (text, at) => {
    const server = await serveHttp((_, response) => response.end(text), at)
    onTestFinished(server.stop)
    return server
  }
  const openMetrics = () =>
    answer(`# TYPE agentgateway_build info\nagentgateway_build_info{tag="${tag}"} 1\n`, port)
  const [marker, metrics] = [await answer('marker', markerPort), await openMetrics()]
  const probe = proxyProbe(markerPort, { host: '127.0.0.1', port })
  onTestFinished(probe.close)
  const life = new ProxyLife(probe)
  const look = () => life.observe().then(() => life)
  await look()
  return { look, marker, metrics, openMetrics }
}

test.each([
  ['v1.4.1', '1.4.1'],
  ['1.5.0-rc.1', '1.5.0'],
  ['unknown', undefined],
])('the tag %s is version %s', async (tag, version) => {
  expect((await (await watched(tag)).look()).version).toBe(version)
})

test('a proxy that closes its metrics port first is stopping, until it starts again', async () => {
  const { look, marker, metrics, openMetrics } = await watched()
  for (const port of [metrics, marker]) {
    await port.stop()
    expect((await look()).stopping).toBe(true)
  }
  await openMetrics()
  expect((await look()).stopping).toBe(false)
})

test('one that loses both at once has crashed', async () => {
  const { look, marker, metrics } = await watched()
  await Promise.all([metrics.stop(), marker.stop()])
  expect((await look()).stopping).toBe(false)
})
