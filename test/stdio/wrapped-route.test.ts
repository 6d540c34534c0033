import { mkdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { writeCredential } from '@toolplane/dev-env/dev-directory'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { parse } from 'yaml'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { startCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { textOf, unruly, untilEnded } from '../support/unruly.ts'

let stack
beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

test('the manifests of the page on stdio servers give a route that is served', async () => {
  const page = await readFile(new URL('../../docs/stdio.md', import.meta.url), 'utf8')
  const [entry, manifests] = Array.from(page.matchAll(/```yaml\n(.*?)```/gs), ([, block]) => block)
  await mkdir(join(stack.context.dir, 'credentials/thinking-key'), { recursive: true })
  await writeCredential(stack.context.dir, 'thinking-key/token', 'key')
  await stack.apply([manifest('GatewayPolicy', 'tool-gateway/default', { credentials: parse(entry) })])
  await stack.apply(manifests)
  await eventually(async () => {
    const { status } = await stack.client.get('ToolRoute', 'thinking', { namespace: 'team-a' })
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }))
  })
})

test('behind the gateway, each caller has a process, gets a large result, and ends it with DELETE', async () => {
  const token = 'a-token-of-some-length'
  const words = ['wrap', '--port', '0', '--per-session', '--', ...unruly]
  const wrap = await startCommand(words, /serving/, { TOOLPLANE_WRAP_TOKEN: token })
  onTestFinished(() => wrap.stop())
  await writeCredential(stack.context.dir, 'wrap', token)
  const credentials = [{ name: 'wrap', file: 'wrap', namespaces: ['default'], hosts: ['127.0.0.1'] }]
  await stack.apply([
    manifest('GatewayPolicy', 'tool-gateway/default', { credentials }),
    route('wrapped', /http:\S+/.exec(wrap.readyLine)[0]),
    manifest('RoutePolicy', 'wrapped', { upstreamAuth: { mode: 'credential', credential: 'wrap' } }),
    grant('wrapped', 'wrapped', ['user:ann', 'user:ben']),
  ])
  const [ann, ben] = [await stack.mcp('wrapped', 'ann'), await stack.mcp('wrapped', 'ben')]
  const pids = [await textOf(ann, 'pid'), await textOf(ben, 'pid')]
  expect(pids[0]).not.toBe(pids[1])
  expect((await textOf(ann, 'large', { bytes: 17e6 })).length).toBe(17e6)
  await ann.transport.terminateSession()
  await untilEnded(pids[0])
  expect(await textOf(ben, 'pid')).toBe(pids[1])
})
