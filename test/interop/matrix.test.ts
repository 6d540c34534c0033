// Each published client, on each published server, as a caller who has one tool of it.
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { decisionReasons } from '@toolplane/model'
import { uniqBy } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { noBrowser } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { type Stack, startStack } from '../support/stack.ts'
import type { Client } from './clients/client.ts'
import { clients } from './clients/index.ts'
import { typescriptSdk1 } from './clients/typescript-sdk.ts'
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
    call(server: Server, args = server.args) {
      const { entry, prefix } = places.get(server)
      return running.call(entry, prefix + server.tool, args)
    },
    stop: running.stop,
  }
}

/** Runs `act` while the caller may not call the server's tool. */
async function withoutTool(client: Client, server: Server, act: () => Promise<unknown>) {
  const blocking = client.listsBeforeEachCall
  await stack.apply(
    blocking ? manifest('Block', 'pause', { subjects: [caller] }) : only(server, server.otherTool),
  )
  try {
    await act()
  } finally {
    await (blocking ? stack.delete('Block', 'pause') : stack.apply(only(server)))
  }
}

function refused({ listsBeforeEachCall, unlisted }: Client, { live }: Target) {
  const reason = decisionReasons[listsBeforeEachCall ? 'blocked' : 'no_tool_grant']
  return { failed: true, text: expect.stringContaining((live && unlisted) || reason) }
}

/** agentgateway 1.4 refuses the reply to a ping. A test below shows what that does. */
const canBeServed = (server: Server) => server.route !== 'playwright' || !isAgentgateway14()

const answered = ({ answer }: Server) => ({ failed: false, text: expect.stringContaining(answer) })

describe.skipIf(whyNot)(`published clients and servers${whyNot}`, () => {
  beforeAll(async () => {
    stack = await startStack()
    sandbox = stack.keep(await startSandbox())
    const started = servers.map(async (server) =>
      route(server.route, stack.keep(await server.start(sandbox)).url),
    )
    await stack.apply(await Promise.all(started))
    for (const server of servers) {
      const { listed, message } = await stack.client.refreshTools(server.route)
      expect(listed, `${server.route}: ${message}`).toBe(true)
    }
  })
  afterAll(() => stack?.stop())

  for (const target of targets) {
    describe.for(clients)(`$name, through ${target.name}`, (client) => {
      let running: Awaited<ReturnType<typeof startClient>>
      beforeAll(async () => {
        const needed = client.needsRefusalStatus && !target.keepsSessions
        running = await startClient(client, target, needed ? { refusalStatus: 200 } : {})
      })
      afterAll(() => running?.stop())

      async function hearsOf(server: Server, tool: string) {
        if (!target.live || client.listsBeforeEachCall) return
        const listed = client.offersLostTools ? expect.arrayContaining([tool]) : [tool]
        await eventually(async () => expect(await running.list(server)).toEqual(listed))
      }

      test.for(target.serversFor(client).filter(canBeServed))(
        'lists, calls, is told why not, and calls again: $route',
        async (server) => {
          expect(await running.list(server)).toEqual([server.tool])
          // A client that listed while the tool was revoked would lose it, and only a live target gives it back.
          if (target.live || !server.announcesAtFirstCall)
            expect(await running.call(server)).toEqual(answered(server))
          await withoutTool(client, server, async () => {
            await hearsOf(server, server.otherTool)
            expect(await running.call(server)).toEqual(refused(client, target))
          })
          await hearsOf(server, server.tool)
          // Its list never lost the tool, so only a call shows when it has heard.
          if (target.live && client.offersLostTools)
            await eventually(async () => !(await running.call(server)).text.includes(client.unlisted))
          expect(await running.call(server)).toEqual(answered(server))
        },
      )
    })
  }

  test("a session outlives its server's pings, except on agentgateway 1.4", async () => {
    const [running, server] = [await startClient(typescriptSdk1, routes), serverAt('playwright')]
    onTestFinished(running.stop)
    // It pings as the first call starts, and waits five seconds for the reply.
    const args = { function: '() => new Promise((done) => setTimeout(done, 6000, 1234 * 5678))' }
    const outcome = canBeServed(server) ? answered(server) : { failed: true }
    expect(await running.call(server, args)).toMatchObject(outcome)
    expect(await running.call(server)).toMatchObject(outcome)
  })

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
