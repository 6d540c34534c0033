import { readFile } from 'node:fs/promises'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { startChild } from '@toolplane/dev-env/child'
import { podSpecOf } from '@toolplane/operator/gateways/pod'
import { expect, onTestFinished, test } from 'vitest'
import { render, withIssuer } from '../support/chart.ts'
import { putCredential } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { agentgatewayBin, agentgatewayTest } from '../support/shared.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const chartPod = async (gateway = {}) =>
  (await render({ ...withIssuer, gateway })).one('Deployment', 'agentgateway').spec.template.spec

const operatorPod = (env = []) =>
  podSpecOf(
    { TOOLPLANE_BRIDGE_ADDRESS: { host: 'bridge', port: 9100 }, TOOLPLANE_IMAGE_PULL_SECRETS: [] },
    { metadata: { name: 'default', namespace: 'tools' }, spec: { env } },
    [],
  )

const drainEnvOf = ({ containers: [proxy] }) => proxy.env.filter(({ name }) => name.includes('TERMINATION'))

test.each([
  ["the chart's", chartPod, 45],
  ["the chart's, with more time,", () => chartPod({ drainSeconds: 600 }), 600],
  ["the operator's", operatorPod, 45],
])('%s pod lasts until its proxy has drained, and its agent is stopped last', async (_, podOf, seconds) => {
  const pod = await podOf()
  expect(drainEnvOf(pod)).toEqual([
    { name: 'CONNECTION_MIN_TERMINATION_DEADLINE', value: '10s' },
    { name: 'CONNECTION_TERMINATION_DEADLINE', value: `${seconds}s` },
  ])
  expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(10 + seconds)
  expect(pod.initContainers.at(-1)).toMatchObject({ name: 'gateway-agent', restartPolicy: 'Always' })
})

test("a ToolGateway's own env takes the place of the default", () => {
  const own = { name: 'CONNECTION_MIN_TERMINATION_DEADLINE', value: '3s' }
  expect(drainEnvOf(operatorPod([own])).filter(({ name }) => name === own.name)).toEqual([own])
})

agentgatewayTest(
  'on SIGTERM new calls are taken, running ones finish, and changes do not wait for that replica',
  { timeout: 180_000 },
  async () => {
    const stack = await startStack()
    onTestFinished(stack.stop)
    let finish
    const result = new Promise((resolve) => {
      finish = resolve
    })
    const upstream = stack.keep(await startUpstream({ onCall: () => result }))
    const names = ['plain', 'keyed']
    await putCredential(stack, 'key', 'value-of-key')
    await stack.apply(
      manifest('GatewayPolicy', defaultGatewayKey, {
        credentials: [{ name: 'key', file: 'key', namespaces: ['default'], hosts: ['127.0.0.1'] }],
      }),
      manifest('RoutePolicy', 'keyed', { upstreamAuth: { mode: 'credential', credential: 'key' } }),
      ...names.flatMap((name) => [route(name, upstream.url), grant(name, name, ['user:alice'])]),
    )
    const replica = stack.gateways.get(defaultGatewayKey)
    await replica.proxy.stop()
    const env = Object.fromEntries(drainEnvOf(await chartPod()).map(({ name, value }) => [name, value]))
    const proxy = stack.keep(
      startChild(agentgatewayBin, ['-f', replica.configFile], { env, stopSignal: 'SIGKILL' }),
    )
    await stack.addGatewayReplica()
    const open = () => Promise.all(names.map((name) => stack.session(name, 'alice')))
    const sessions = await eventually(open)
    const calls = Promise.all(sessions.map(({ post }) => post(toolCall('get_doc'))))
    await eventually(() => upstream.calls().length === names.length)

    proxy.signal('SIGTERM')
    const { config } = JSON.parse(await readFile(replica.configFile, 'utf8'))
    const refuses = (url) =>
      fetch(url).then(
        ({ body }) => body.cancel().then(() => false),
        () => true,
      )
    await eventually(() => refuses(`http://${config.readinessAddr}/healthz/ready`))
    for (const { post } of await open()) expect((await post(rpc('ping', {}, 2))).status).toBe(200)

    // By now a proxy without these settings would long have cut the calls.
    await eventually(() => refuses(replica.url), 40_000)
    await stack.apply(route('added', upstream.url))
    finish({ content: [{ type: 'text', text: 'done' }] })
    expect((await calls).map(({ message }) => message.result.content[0].text)).toEqual(['done', 'done'])
    expect(await proxy.exited).toBe(0)
  },
)
