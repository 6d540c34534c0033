import { execFile } from 'node:child_process'
import { readdirSync, readFileSync, statSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { createClient } from '@toolplane/client'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { composeProgram } from '@toolplane/dev-env/programs/helm'
import { afterAll, expect, test } from 'vitest'
import { toolplane } from '../support/command.ts'
import { type Container, startMachine, untilOk } from '../support/containers.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, initialize, postMcp, toolNames } from '../support/mcp-client.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

const teardown = new Teardown()
afterAll(teardown.stop)

/** The services as Compose itself reads them, with this .env. */
async function readCompose(...lines: string[]) {
  const home = await temporaryDirectory()
  const file = join(home, '.env')
  await writeFile(file, [(await toolplane(['make-secrets'])).stdout, ...lines].join('\n'))
  const args = ['--file', 'deploy/compose/compose.yaml', '--env-file', file, 'config', '--format', 'json']
  const compose = await findProgram(composeProgram, { onProgress: console.error })
  return JSON.parse((await promisify(execFile)(compose, args, { env: { HOME: home } })).stdout).services
}

function containerOf(name: string, { image, command, environment, volumes = [], network_mode }): Container {
  const isFile = ({ type, source }) => type === 'bind' && statSync(source).isFile()
  const files = volumes.flatMap((volume) => {
    const { type, source, target } = volume
    if (isFile(volume)) return [[target, source]]
    return type === 'bind' ? readdirSync(source).map((file) => [join(target, file), join(source, file)]) : []
  })
  return {
    pod: network_mode?.replace('service:', '') ?? name,
    image,
    args: command ?? [],
    env: environment,
    mounts: volumes.map((volume) => (isFile(volume) ? dirname(volume.target) : volume.target)),
    files: Object.fromEntries(files.map(([path, source]) => [path, readFileSync(source, 'utf8')])),
  }
}

test('it does not start without an issuer', async () => {
  await expect(readCompose('TOOLPLANE_ADMINS=user:root')).rejects.toThrow(/name your OpenID issuer/)
})

test('the proxy has time to drain, and stops before the services that its calls need', async () => {
  const { agentgateway } = await readCompose(
    'TOOLPLANE_ISSUER=https://idp.example.com',
    'TOOLPLANE_ADMINS=user:root',
  )
  const { CONNECTION_MIN_TERMINATION_DEADLINE: taking, CONNECTION_TERMINATION_DEADLINE: finishing } =
    agentgateway.environment
  expect(Number.parseInt(agentgateway.stop_grace_period, 10)).toBeGreaterThan(
    Number.parseInt(taking, 10) + Number.parseInt(finishing, 10),
  )
  expect(Object.keys(agentgateway.depends_on).sort()).toEqual(['authz-bridge', 'gateway-agent'])
})

test('its commands, settings and files make a gateway that enforces a grant', {
  timeout: 300_000,
}, async () => {
  const [issuer, upstream] = [teardown.keep(await startIssuer()), teardown.keep(await startUpstream())]
  const services = await readCompose(`TOOLPLANE_ISSUER=${issuer.url}`, 'TOOLPLANE_ADMINS=user:root')
  const names = Object.keys(services)
  expect(names.flatMap((name) => services[name].ports ?? []).map((port) => port.host_ip)).toEqual([
    '127.0.0.1',
    '127.0.0.1',
  ])
  expect(Object.keys(services['authz-bridge'].networks)).toEqual(['inside'])
  expect(Object.keys(services['decision-logger'].networks), 'to reach webhooks').toContain('default')
  expect(Object.keys(services['catalog-prober'].networks)).toEqual(['default', 'probes'])
  expect(
    Object.keys(services['catalog-prober'].environment).filter((name) => !name.startsWith('NATS_')),
  ).toEqual(['TOOLPLANE_DRAIN_SECONDS', 'TOOLPLANE_MONITORING_ADDRESS'])
  expect(services.control.command).toContain('--only')

  const machine = await startMachine(teardown, Object.fromEntries(names.map((name) => [name, name])), names)
  const container = (name: string) => containerOf(name, services[name])
  await machine.start(container('postgres'))
  await machine.runToEnd(container('openfga-migrate'))
  const ours = names.filter((name) => services[name].image.startsWith('toolplane:'))
  for (const name of ['nats', 'openfga', ...ours]) await machine.start(container(name))
  await untilOk(`${machine.url('gateway-agent', 9090)}/healthz`)
  await machine.start(container('agentgateway'))
  for (const name of ours) await untilOk(`${machine.url(name, 9090)}/readyz`)

  const api = createClient({
    url: machine.url('control', 8080),
    token: await issuer.token('root', { api: true }),
  })
  const manifests = [
    manifest('GatewayPolicy', 'tool-gateway/default', { allowedUpstreams: ['127.0.0.1'] }),
    route('docs', upstream.url),
    grant('read', 'docs', ['user:alice'], { tools: ['get_doc'] }),
  ]
  await api.apply(manifests, { wait: 'enforced' })
  const url = `${machine.url('gateway-agent', 4000)}/mcp/docs`
  const alice = await connectMcp(url, { token: await issuer.token('alice') })
  teardown.add(() => alice.close())
  expect(await toolNames(alice)).toEqual(['get_doc'])
  expect(await alice.callTool({ name: 'get_doc' })).toMatchObject({ content: [{ text: 'called get_doc' }] })
  expect((await postMcp(url, initialize, { token: await issuer.token('bob') })).status).toBe(403)
  expect(await api.refreshTools('docs')).toMatchObject({ listed: true })
  const all = await connectMcp(url.replace('/docs', ''), { token: await issuer.token('alice') })
  teardown.add(() => all.close())
  expect(await all.callTool({ name: 'docs__get_doc' })).toMatchObject({
    content: [{ text: 'called get_doc' }],
  })
  await eventually(async () => expect(JSON.stringify(await api.decisions())).toContain('user:bob'))
})
