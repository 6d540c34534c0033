import { createClient } from '@toolplane/client'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { linkAccount, oauthRoute, serverEntry, startProtectedUpstream } from '../support/linked-accounts.ts'
import { grant, manifest, team } from '../support/manifests.ts'
import { initialize } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { addCatalogued, policy, refusal } from './support.ts'

let stack
beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

test('offboard shows its plan, then takes everything away in one revision, and lists what it cannot', async () => {
  const bob = ['user:bob']
  const server = stack.keep(await startAuthorizationServer())
  await addCatalogued(stack, 'a/docs', stack.keep(await startUpstream()).url)
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, {
      authorizationServers: [serverEntry('notes', server, ['a'])],
    }),
    oauthRoute('a/notes', stack.keep(await startProtectedUpstream(server)).url, 'notes', bob),
    grant('a/shared', 'docs', [...bob, 'user:ann'], { tools: ['get_doc'] }),
    team('sre', ['user:sam']),
    team('solo', bob),
    policy('a/ask', 'docs', { requesters: [...bob, 'user:ann'] }),
    policy('a/judged', 'docs', { approvers: bob }),
    policy('a/by-team', 'docs', { approvers: ['team:solo'] }),
    policy('a/by-teams', 'docs', { approvers: ['team:solo', 'team:sre'] }),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects: bob }),
    manifest('RoleGrant', 'a/bob', { role: 'editor', subjects: bob }),
  )
  const token = await signServiceToken(stack.environment.TOOLPLANE_SERVICE_SECRET, 'release', 'helm')
  await createClient({ url: stack.endpoints.api, token }).apply(grant('a/chart', 'docs', bob))
  await linkAccount(stack, server, 'a/notes', 'bob')
  const { requests } = await stack.clientAs('bob')
  const ask = (tool) => requests.ask({ route: 'a/docs', tools: [tool], duration: '1h', reason: 'why' })
  const [waiting, given] = [await ask('delete_all'), await ask('delete_doc')]
  await (await stack.clientAs('sam')).requests.approve(given.id)

  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  const planned = await runCommand(['offboard', 'user:bob'], { env })
  expect(planned.code).toBe(2)
  for (const line of [
    `cancel request ${waiting.id}`,
    'unlink their account at a/notes',
    'user:bob on a/docs: ',
  ])
    expect(planned.stdout).toContain(line)
  const [, losses] = planned.stdout.split('Loses:')
  expect(losses.match(/on a\/docs, user:bob will no longer be able to (ask for|approve) /g)).toEqual([
    expect.stringContaining('ask for'),
    expect.stringContaining('approve'),
  ])
  expect(planned.stderr).toContain('ToolGrant a/chart still names user:bob; remove that in helm')
  expect(planned.stderr.match(/\S+(?= is left with no one who can approve)/g)).toEqual(['a/by-team'])
  expect((await requests.get(waiting.id)).state).toBe('pending')

  const done = await runCommand(['offboard', 'user:bob', '-y', '-m', 'Left', '-o', 'json'], { env })
  const { changes, reason } = await stack.client.revision(JSON.parse(done.stdout).revision)
  expect(reason).toBe('offboard user:bob: Left')
  expect(changes.map(({ action, kind }) => `${action} ${kind}`).sort()).toEqual([
    'create Block',
    'delete AccountLink',
    'delete AgentGrant',
    'delete RequestPolicy',
    'delete RoleGrant',
    'delete ToolGrant',
    'delete ToolGrant',
    'update AccessRequest',
    'update RequestPolicy',
    'update Team',
    'update ToolGrant',
  ])
  expect((await stack.post('a/docs', 'bob', initialize)).message.error.data.reason).toBe('blocked')
  expect((await stack.post('a/docs', 'ann', initialize)).status).toBe(200)
  expect((await stack.client.offboard('user:bob')).changes).toEqual([])
})

test('it refuses oneself, a spelling that would stop no one, and a subject that is no one in particular', async () => {
  await expect(stack.client.offboard('user:admin')).rejects.toMatchObject(refusal(409))
  await expect(stack.client.offboard('user:Sam')).rejects.toMatchObject(refusal(422, /user:sam/))
  for (const subject of ['user:*', 'team:sre'])
    await expect(stack.client.offboard(subject)).rejects.toMatchObject(refusal(400))
})
