import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { scenariosPassedAt } from '../support/conformance.ts'
import { manifest, route } from '../support/manifests.ts'
import { repositoryRoot } from '../support/run-command.ts'
import { startServerEverything } from '../support/server-everything.ts'
import { startStack } from '../support/stack.ts'

test('what passes against server-everything passes through a route, or is a documented limit', async () => {
  const stack = await startStack()
  onTestFinished(stack.stop)
  const { url } = stack.keep(await startServerEverything())
  // The suite has no way to send a token.
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', { auth: { mode: 'none' } }),
    route('everything', url),
  )
  const [direct, routed] = await Promise.all([url, stack.routeUrl('everything')].map(scenariosPassedAt))
  expect(direct).toEqual(
    expect.arrayContaining(['server-initialize', 'tools-list', 'resources-list', 'prompts-list']),
  )
  const docs = await readFile(join(repositoryRoot, 'docs/agentgateway.md'), 'utf8')
  expect(direct.filter((name) => !routed.includes(name) && !docs.includes(`\`${name}\``))).toEqual([])
})
