import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { Bus, gatewayReportChannel } from '@toolplane/events'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { route } from '../support/manifests.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
beforeAll(async () => {
  stack = await startStack()
  const upstream = stack.keep(await startUpstream())
  await stack.apply(route('docs', upstream.url), route('legacy', upstream.sseUrl))
})
afterAll(() => stack?.stop())

/** What status and doctor say of a route. */
async function saidOf(name: string) {
  const { conditions } = (await stack.get('ToolRoute', name)).status
  const { status, message } = conditions.find(({ type }) => type === 'Ready')
  const { checks } = await stack.client.health({ route: `default/${name}` })
  return [status, message, checks.find((check) => check.name.startsWith('proxy'))?.detail]
}

const says = (pattern: RegExp) => ['True', expect.stringMatching(pattern), expect.stringMatching(pattern)]
const nothing = ['True', `ToolGateway ${defaultGatewayKey} serves it`, undefined]
const ofOwnProxy = isAgentgateway14()
  ? says(/^([^;]+ serves it; )?agentgateway 1\.4\.\d+ refuses [^;]+ or later$/)
  : nothing

test('an SSE route is noted while its gateway has several replicas', async () => {
  expect(await saidOf('legacy')).toEqual(ofOwnProxy)
  const replica = await stack.addGatewayReplica()
  await eventually(async () =>
    expect(await saidOf('legacy')).toEqual(says(/SSE server is held by one replica/)),
  )
  expect(await saidOf('docs')).toEqual(ofOwnProxy)
  await replica.stop()
  await eventually(async () => expect(await saidOf('legacy')).toEqual(ofOwnProxy))
})

// Only one version is named, and that would be the stack's own.
test.skipIf(isAgentgateway14())('a proxy that is too old for replies is named until upgraded', async () => {
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  onTestFinished(() => bus.close())
  for (const [proxyVersion, said] of [
    ['1.4.1', says(/agentgateway 1\.4\.1 refuses .* run 1\.5\.0 or later/)],
    ['1.5.0', nothing],
    ['1.4.10', says(/agentgateway 1\.4\.10/)],
    ['1.10.0', nothing],
  ]) {
    await eventually(async () => {
      bus.publish(gatewayReportChannel(defaultGatewayKey), {
        gateway: defaultGatewayKey,
        replica: 'other',
        proxyVersion,
      })
      expect(await saidOf('docs')).toEqual(said)
    })
  }
})
