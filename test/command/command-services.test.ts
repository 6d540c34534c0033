import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { repositoryRoot, runCommand, startCommand } from '../support/run-command.ts'
import { createDatabase, freePort } from '../support/servers.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

let stack: Stack

beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

test('migrate brings a database up to date, once', async () => {
  const env = { DATABASE_URL: await createDatabase() }
  expect((await runCommand(['migrate'], { env })).stdout).toMatch(/applied: [1-9]/)
  expect((await runCommand(['migrate'], { env })).stdout).toContain('applied: 0')
  expect(await runCommand(['migrate'])).toMatchObject({
    code: 1,
    stderr: 'error: DATABASE_URL: must be set\n',
  })
})

test('serve runs several services, reports on them, and ends cleanly', async () => {
  const [api, bridge, monitoring] = await Promise.all(
    [0, 1, 2].map(async () => `127.0.0.1:${await freePort()}`),
  )
  const services = ['route-service', 'tuple-syncer', 'config-publisher', 'authz-bridge']
  const served = await startCommand(['serve', ...services], /"msg":"started"/, {
    ...stack.environment,
    LOG_LEVEL: 'INFO',
    TOOLPLANE_DRAIN_SECONDS: '0',
    TOOLPLANE_API_ADDRESS: api,
    EXT_AUTHZ_GRPC_BIND: bridge,
    TOOLPLANE_MONITORING_ADDRESS: monitoring,
  })
  onTestFinished(() => served.stop('SIGKILL'))
  await eventually(async () => (await fetch(`http://${monitoring}/readyz`)).ok)
  expect(await (await fetch(`http://${monitoring}/metrics`)).text()).toContain('process_cpu_seconds_total')
  const env = { TOOLPLANE_API: `http://${api}`, TOOLPLANE_TOKEN: stack.endpoints.token }
  expect((await runCommand(['get', 'gateways', '-A'], { env })).stdout).toMatch(/tool-gateway +default/)
  expect(await served.stop()).toBe(0)
})

test.for([
  [['route-service'], ['route-service', 'catalog-prober', 'decision-logger']],
  [['--only', 'route-service'], ['route-service']],
  [['decision-logger'], ['decision-logger']],
])('serve %j runs %j', async ([args, services]) => {
  const env = { ...stack.environment, TOOLPLANE_API_ADDRESS: '127.0.0.1:0' }
  const served = await startCommand(['serve', ...args], /"msg":"started"/, env)
  onTestFinished(() => served.stop('SIGKILL'))
  expect(served.lines.join('\n')).toContain(`"services":${JSON.stringify(services)}`)
})

test('serve route-service is ready without NATS, though its companions need it', async () => {
  const noNats = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1')
  await once(noNats, 'listening')
  onTestFinished(() => void noNats.close())
  const monitoring = `127.0.0.1:${await freePort()}`
  const served = await startCommand(['serve', 'route-service'], /"msg":"started"/, {
    ...stack.environment,
    NATS_URL: `nats://127.0.0.1:${noNats.address().port}`,
    TOOLPLANE_API_ADDRESS: '127.0.0.1:0',
    TOOLPLANE_MONITORING_ADDRESS: monitoring,
  })
  onTestFinished(() => served.stop('SIGKILL'))
  await eventually(
    async () => expect(await (await fetch(`http://${monitoring}/readyz`)).text()).toBe('ready\n'),
    15_000,
  )
})

test('serve names the service and the setting that it lacks', async () => {
  const { code, stderr } = await runCommand(['serve', 'gateway-agent'])
  expect([code, stderr]).toEqual([1, expect.stringMatching(/gateway-agent cannot start.*must be set/s)])
})

test('exit codes tell a refusal and an unconfirmed change from other failures', async () => {
  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  const stranger = { ...env, TOOLPLANE_TOKEN: await stack.token('user:eve', { api: true }) }
  expect((await runCommand(['get', 'routes'], { env: stranger })).code).toBe(3)
  await stack.services.tupleSyncer.stop()
  const waited = await runCommand(['block', 'user:eve', '--timeout', '0.2s'], { env })
  expect(waited).toMatchObject({ code: 4, stderr: expect.stringContaining('stored') })
  expect((await runCommand(['block', 'user:bob', '--no-wait'], { env })).stdout).toContain('is stored')
})

test('the commands that dev prints work as printed', async () => {
  const dev = await startCommand(['dev', '--port', '0', '--dir', await temporaryDirectory()], /Ctrl-C/)
  onTestFinished(() => dev.stop())
  expect(dev.lines.join('\n')).not.toContain('retrying')
  expect(dev.lines.join('\n')).toMatch(/\{"toolplane":\{"type":"http","url":"[^"]+\d\/mcp".*Bearer ey/)
  const commands = dev.lines.filter((line) => line.startsWith('  ./dist/toolplane.js'))
  expect(commands.join('\n')).toContain(' call ')
  for (const command of commands) await promisify(execFile)('sh', ['-c', command], { cwd: repositoryRoot })
  expect(await dev.stop('SIGINT')).toBe(0)
})
