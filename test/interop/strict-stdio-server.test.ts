import { listen } from '@toolplane/stdio/listener'
import { startProcessPerSession } from '@toolplane/stdio/process-per-session'
import { startSharedProcess } from '@toolplane/stdio/shared-process'
import { expect, onTestFinished, test } from 'vitest'
import { connectMcp, postMcp, rpc } from '../support/mcp-client.ts'
import { installed } from './install.ts'

// On the Python SDK 1.9, a server ends at any request before `notifications/initialized`, and at a method that it does not know.
async function serveTime(start) {
  const words = [await installed('python-old', 'bin/mcp-server-time'), '--local-timezone', 'UTC']
  const reports = []
  const command = { words, cwd: '.', env: { PATH: process.env.PATH } }
  const options = { command, report: (line) => reports.push(line), maxSessions: 1, idleMs: 600_000 }
  const listener = await listen({ host: '127.0.0.1', port: 0, origins: [] }, () => start(options))
  onTestFinished(() => listener.stop())
  await listener.started
  const url = `http://127.0.0.1:${listener.port}/mcp`
  async function expectToWork() {
    const client = await connectMcp(url)
    onTestFinished(() => client.close())
    const { content } = await client.callTool({ name: 'get_current_time', arguments: { timezone: 'UTC' } })
    expect([content[0].text, reports]).toEqual([expect.stringContaining('"timezone": "UTC"'), []])
  }
  return { url, expectToWork }
}

test.each([
  ['a shared process', startSharedProcess],
  ['a process for each session', startProcessPerSession],
])('mcp-server-time works on stdio, with %s', { timeout: 300_000 }, async (_, start) => {
  await (await serveTime(start)).expectToWork()
})

test('no caller ends a shared process with a request of a newer revision', { timeout: 300_000 }, async () => {
  const { url, expectToWork } = await serveTime(startSharedProcess)
  for (const method of ['server/discover', 'subscriptions/listen', 'tasks/get', 'tasks/cancel'])
    expect((await postMcp(url, rpc(method, { taskId: 'a' }))).message.error.code).toBe(-32601)
  await expectToWork()
})
