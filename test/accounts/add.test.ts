import { split } from 'shlex'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { readiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { linkAccount, startProtectedUpstream } from '../support/linked-accounts.ts'
import { grant, manifest } from '../support/manifests.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { textOf } from '../toolsets/support.ts'

const gateway = 'tool-gateway/default'
let stack
let server
let upstream
beforeAll(async () => {
  stack = await startStack()
  server = stack.keep(await startAuthorizationServer())
  upstream = stack.keep(await startProtectedUpstream(server))
  await stack.apply(manifest('RoleGrant', 'team-a/editors', { subjects: ['user:ed'], role: 'editor' }))
})
afterAll(() => stack?.stop())

const runAs = async (person, args) =>
  runCommand(args, {
    env: { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: await stack.token(person, { api: true }) },
  })

test("an editor is led from a server that wants OAuth to the admin's entry, with which people can link", async () => {
  const noticed = await runAs('ed', ['add', 'team-a/notes', upstream.url, '--deny', 'erase_*'])
  expect([noticed.code, noticed.stderr]).toEqual([0, expect.stringContaining(`sign in at ${server.issuer}`)])
  // The server's word alone changes nothing.
  await expect(stack.get('RoutePolicy', 'team-a/notes')).rejects.toMatchObject({ status: 404 })

  const [, ...suggested] = split(noticed.stderr.split('\n').find((line) => line.includes('--oauth')))
  const { code, stderr } = await runAs('ed', suggested)
  const entry = JSON.parse(/\{.*\}/.exec(stderr)[0])
  expect([code, entry]).toMatchObject([
    1,
    { issuer: server.issuer, namespaces: ['team-a'], hosts: ['127.0.0.1'] },
  ])
  expect(await readiness(stack, 'team-a/notes')).toMatch(/^AuthorizationServerNotAllowed/)

  await stack.apply(
    manifest('GatewayPolicy', gateway, { authorizationServers: [entry] }),
    grant('team-a/all', 'notes', ['user:ann']),
  )
  expect(await runAs('ed', suggested)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('link team-a/notes'),
  })
  await linkAccount(stack, server, 'team-a/notes', 'ann')
  const client = await eventually(() => stack.mcp('team-a/notes', 'ann'))
  expect(textOf(await client.callTool({ name: 'whoami' }))).toBe('ann-upstream')
})

test("an admin's add writes the entry too, and keeps the others", async () => {
  expect(await runAs('admin', ['add', 'team-b/notes', upstream.url, '--oauth', server.issuer])).toMatchObject(
    { code: 0 },
  )
  const { authorizationServers } = (await stack.get('GatewayPolicy', gateway)).spec
  expect(authorizationServers.map(({ namespaces }) => namespaces)).toEqual([['team-a'], ['team-b']])
  expect(await readiness(stack, 'team-b/notes')).toMatch(/^Serving/)
})

test('add fails when an entry that is there sends people to another issuer than the one given', async () => {
  const add = (issuer) => runAs('admin', ['add', 'team-c/notes', upstream.url, '--oauth', issuer])
  const mistyped = `${server.issuer}/typo`
  expect((await add(mistyped)).stdout).toContain(`links their own account at ${mistyped}`)
  expect(await add(server.issuer)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`at ${mistyped}, and not at ${server.issuer}`),
  })
})
