import { readFileSync } from 'node:fs'
import { trace } from '@opentelemetry/api'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { Bus, gatewayReportChannel } from '@toolplane/events'
import { createLogger } from '@toolplane/service-kit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { parse } from 'yaml'
import { putCredential, untilReadiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { initialize, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const lines: string[] = []
let stack: Stack
let upstream
beforeAll(async () => {
  stack = await startStack({ log: createLogger('debug', { write: (line) => lines.push(line) }) })
  upstream = stack.keep(await startUpstream())
})
afterAll(() => stack?.stop())

const stages = ['config served', 'plan published', 'request answered', 'revision enforced', 'tuples written']
const logged = (traceId) =>
  lines.flatMap((line) => (line.includes(`"trace_id":"${traceId}"`) ? JSON.parse(line).msg : [])).sort()

async function addRoute(name, headers = {}) {
  const response = await fetch(`${stack.endpoints.api}/v1/apply?wait=enforced`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${stack.endpoints.token}`,
      'content-type': 'application/json',
      ...headers,
    },
    // The resolver does not know this host, so no catalog follows whose revision could share the plan.
    body: JSON.stringify(route(name, 'https://docs.invalid/mcp')),
  })
  expect(response.status).toBe(200)
  return response.headers.get('x-trace-id')
}

test('with no SDK and no valid traceparent, every stage logs the trace id of the answer', async () => {
  const traceId = await addRoute('untraced', { traceparent: 'nonsense' })
  expect(traceId).toMatch(/^[0-9a-f]{32}$/)
  await eventually(() => expect(logged(traceId)).toEqual(stages))
})

test("with an SDK, each stage is a span in the caller's trace", async ({ onTestFinished }) => {
  const exporter = new InMemorySpanExporter()
  trace.setGlobalTracerProvider(
    new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
  )
  onTestFinished(() => trace.disable())
  const [traceId, callerId] = ['ab'.repeat(16), 'cd'.repeat(8)]
  expect(await addRoute('traced', { traceparent: `00-${traceId}-${callerId}-01` })).toBe(traceId)
  await eventually(() => {
    const spans = exporter.getFinishedSpans().filter((span) => span.spanContext().traceId === traceId)
    const nameOf = (id) => spans.find((span) => span.spanContext().spanId === id)?.name ?? id
    expect(
      Object.fromEntries(spans.map((span) => [span.name, nameOf(span.parentSpanContext.spanId)])),
    ).toEqual({
      'POST /v1/apply': callerId,
      'tuples written': 'POST /v1/apply',
      'plan published': 'POST /v1/apply',
      'config served': 'plan published',
      'revision enforced': 'POST /v1/apply',
    })
  })
})

async function sample(name, labels = {}) {
  const { values } = await stack.services.routeService.running.metrics.getSingleMetric(name).get()
  return values.find((one) => Object.entries(labels).every(([key, value]) => one.labels[key] === value))
    ?.value
}

test('a stalled stage shows its lag, and no other stage does', async () => {
  const [syncer, gateway] = [{ part: 'tuple-syncer' }, { part: 'gateway', gateway: defaultGatewayKey }]
  await stack.services.tupleSyncer.stop()
  await stack.client.apply([team('sre', ['user:alice'])])
  expect(await sample('toolplane_lag_revisions', syncer)).toBe(1)
  expect(await sample('toolplane_lag_seconds', syncer)).toBeGreaterThan(0)
  await eventually(async () => (await sample('toolplane_lag_seconds', gateway)) === 0)
  await stack.services.tupleSyncer.start()
  await eventually(async () => (await sample('toolplane_lag_seconds', syncer)) === 0)
})

test('a missing decision logger shows in a metric of the route service', async () => {
  await stack.services.decisionLogger.stop()
  await eventually(async () => (await sample('toolplane_bridges_unlogged')) === 1)
  await stack.services.decisionLogger.start()
  await eventually(async () => (await sample('toolplane_bridges_unlogged')) === 0)
})

test('a refused config is counted for its gateway', async () => {
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  stack.keep({ stop: () => bus.close() })
  const report = { gateway: defaultGatewayKey, replica: 'other', problem: 'refused', refused: true }
  const until = (count, sent) =>
    eventually(async () => {
      bus.publish(gatewayReportChannel(defaultGatewayKey), sent)
      return (await sample('toolplane_gateway_configs_refused', { gateway: defaultGatewayKey })) === count
    })
  await until(1, report)
  await until(0, { ...report, leaving: true })
})

test.each(['../../deploy/alerts.yaml', '../../docs/operations.md'])(
  'every metric in %s is exported',
  async (file) => {
    const text = readFileSync(new URL(file, import.meta.url), 'utf8')
    const { agent, toolsets } = stack.gateways.get(defaultGatewayKey)
    const parts = [...Object.values(stack.services), agent, toolsets]
    const exported = parts.flatMap(({ running }) =>
      running.metrics.getMetricsAsArray().map(({ name }) => name),
    )
    const source = file.endsWith('.yaml') ? JSON.stringify(parse(text).groups) : text
    const named = source.match(/toolplane_\w+/g).map((name) => name.replace(/_(bucket|count)$/, ''))
    expect(named.filter((name) => !exported.includes(name))).toEqual([])
  },
)

test('no log holds a token, secret, credential or password, whatever fails', async () => {
  const secret = (name) => `canary-${name}-0123456789abcdef0123456789`
  await putCredential(stack, 'key', secret('credential'))
  await putCredential(stack, 'broken', `${secret('malformed')}\n\u0001${secret('malformed')}`)
  const echoing = stack.keep(
    await startUpstream({
      intercept: ({ headers }, response) => response.writeHead(500).end(JSON.stringify(headers)),
    }),
  )
  const routes = { good: [upstream, 'key'], echoing: [echoing, 'key'], broken: [upstream, 'broken'] }
  const credentials = ['key', 'broken'].map((name) => ({
    name,
    file: name,
    namespaces: ['default'],
    hosts: ['127.0.0.1'],
  }))
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, { credentials }),
    ...Object.entries(routes).flatMap(([name, [{ url }, credential]]) => [
      route(name, url),
      manifest('RoutePolicy', name, { upstreamAuth: { mode: 'credential', credential } }),
      grant(name, name, ['user:alice']),
    ]),
  )
  await untilReadiness(stack, 'broken', /CredentialUnusable/)

  const headers = {
    cookie: secret('cookie'),
    'x-caipe-provider-token': secret('provider'),
    'x-caipe-agent-context-signature': secret('signature'),
  }
  const tokens = [await stack.token('alice'), await stack.token('bob'), secret('bearer')]
  for (const token of tokens) {
    for (const name of Object.keys(routes)) {
      for (const body of [initialize, toolCall('get_doc', { password: secret('argument') })])
        await stack.post(name, undefined, body, { token, headers })
    }
  }
  for (const token of [...tokens, stack.endpoints.token]) {
    for (const body of [
      JSON.stringify(route('x', `https://u:${secret('url')}@x.invalid`)),
      `{"a": ${secret('body')}`,
    ]) {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' }
      await fetch(`${stack.endpoints.api}/v1/apply`, { method: 'POST', headers, body })
    }
    await fetch(`${stack.endpoints.api}/v1/teams?access_token=${token}`)
  }

  // Each service meets dependencies that refuse it, or answer with what they were sent.
  const database = Object.assign(new URL(stack.environment.DATABASE_URL), {
    username: 'nobody',
    password: secret('postgres'),
  })
  const wrong = [
    { DATABASE_URL: database.href },
    { NATS_URL: `nats://u:${secret('nats')}@${new URL(echoing.url).host}` },
    { OPENFGA_URL: new URL(echoing.url).origin, OPENFGA_TOKEN: secret('openfga') },
  ]
  for (const [index, task] of ['Postgres', 'NATS', 'tuples'].entries()) {
    const from = lines.length
    const settings = { ...wrong[index], CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret('hmac') }
    await Promise.all(Object.values(stack.services).map((part) => part.start(settings)))
    await stack.post('good', 'alice', initialize)
    await eventually(
      () => lines.slice(from).some((line) => new RegExp(`failed to [^"]*${task}`).test(line)),
      60_000,
    )
  }

  const signatures = [tokens[0], tokens[1], stack.endpoints.token].map((token) => token.split('.')[2])
  const secrets = ['canary-', stack.environment.TOOLPLANE_SERVICE_SECRET, ...signatures]
  expect(lines.filter((line) => secrets.some((one) => line.includes(one)))).toEqual([])
}, 180_000)
