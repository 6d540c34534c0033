// Each published client, on each published server, as a caller who has one tool of it.
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { decisionReasons } from '@toolplane/model'
import { uniqBy } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { noBrowser } from '../support/browser.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { type Stack, startStack } from '../support/stack.ts'
import type { Client } from './clients/client.ts'
import { clients } from './clients/index.ts'
import { lacking } from './install.ts'
import { type Sandbox, startSandbox } from './sandbox.ts'
import { type Server, servers } from './servers.ts'
import { routes, type Target, targets } from './targets.ts'

const caller = 'user:alice'
const whyNot = lacking ? ` (skipped: needs ${lacking})` : noBrowser

let stack: Stack
let sandbox: Sandbox

const only = (server: Server, tool = server.tool) =>
  grant(server.route, server.route, [caller], { tools: [tool] })
const serverAt = (name: string) => servers.find((server) => server.route === name)

/** Starts a client with an entry for every server, as its user would have. */
async function startClient(client: Client, target: Target, policy = {}) {
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, policy),
    ...servers.map((server) => only(server)),
  )
  const places = new Map()
  for (const server of servers) places.set(server, await target.locate(stack, server.route))
  const headers = { Authorization: `Bearer ${await stack.token(caller)}` }
  const entries = [...places.values()].map(({ entry, url }) => ({ name: entry, url, headers }))
  const running = await client.start(
    uniqBy(entries, ({ name }) => name),
    sandbox,
  )
  return {
    async list(server: Server) {
      const { entry, prefix } = places.get(server)
      const names = (await running.list(entry)).filter((name) => name.startsWith(prefix))
      return names.map((name) => name.slice(prefix.length))
    },
    call(server: Server) {
      const { entry, prefix } = places.get(server)
      return running.call(entry, prefix + server.tool, server.args)
    },
    stop: running.stop,
  }
}

/** Runs `act` while the caller may not call the server's tool, and gives the reason with its result. */
async function withoutTool<Result>(client: Client, server: Server, act: () => Promise<Result>) {
  const blocking = client.listsBeforeEachCall
  await stack.apply(
    blocking ? manifest('Block', 'pause', { subjects: [caller] }) : only(server, server.otherTool),
  )
  try {
    return { result: await act(), reason: decisionReasons[blocking ? 'blocked' : 'no_tool_grant'] }
  } finally {
    await (blocking ? stack.delete('Block', 'pause') : stack.apply(only(server)))
  }
}

const answered = ({ answer }: Server) => ({ failed: false, text: expect.stringContaining(answer) })

describe.skipIf(whyNot)(`published clients and servers${whyNot}`, () => {
  beforeAll(async () => {
    stack = await startStack()
    sandbox = stack.keep(await startSandbox())
    const started = servers.map(async (server) =>
      route(server.route, stack.keep(await server.start(sandbox)).url),
    )
    await stack.apply(await Promise.all(started))
  })
  afterAll(() => stack?.stop())

  for (const target of targets) {
    describe.for(clients)(`$name, through ${target.name}`, (client) => {
      let running: Awaited<ReturnType<typeof startClient>>
      beforeAll(async () => {
        running = await startClient(client, target, client.needsRefusalStatus && { refusalStatus: 200 })
      })
      afterAll(() => running?.stop())

      test.for(servers)('lists, calls, is told why not, and calls again: $route', async (server) => {
        expect(await running.list(server)).toEqual([server.tool])
        expect(await running.call(server)).toEqual(answered(server))
        const { result, reason } = await withoutTool(client, server, () => running.call(server))
        expect(result).toEqual({ failed: true, text: expect.stringContaining(reason) })
        expect(await running.call(server)).toEqual(answered(server))
      })
    })
  }

  test.for(clients.filter((client) => client.needsRefusalStatus))(
    '$name does need refusalStatus',
    async (client) => {
      const [running, server] = [await startClient(client, routes), serverAt('everything')]
      onTestFinished(running.stop)
      await running.list(server)
      await expect(withoutTool(client, server, () => running.call(server))).rejects.toThrow(/ended.*403/s)
    },
  )
})
