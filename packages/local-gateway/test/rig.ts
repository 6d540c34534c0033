import { rename, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Server, ServerCredentials } from '@grpc/grpc-js'
import { authorizationService, extMcpService } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { renderProxyConfig, serialiseProxyConfig } from '@toolplane/proxy-config'
import { eventually } from '../../../test/support/eventually.ts'
import { startIssuer } from '../../../test/support/issuer.ts'
import { startProxy } from '../../../test/support/proxy.ts'
import { freePort } from '../../../test/support/servers.ts'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'

export const keepOnly =
  (...names: string[]) =>
  ({ result }) => {
    const list = JSON.parse(result)
    const tools = list.tools.filter(({ name }) => names.includes(name))
    return { mutated: Buffer.from(JSON.stringify({ ...list, tools })) }
  }

/** As a bridge allows a request, with one key for every caller's sessions. */
function allow({ headers }) {
  const id = headers['mcp-session-id']?.split('.')[0]
  return { code: 0, metadata: { sessionKey: 'key' }, headers: id && { 'mcp-session-id': id } }
}

/** Allows everything, until a test assigns to `onCheck`, `onList` or `onResult`. An answer may be raw bytes. */
async function startScriptedBridge() {
  const server = new Server({ 'grpc.max_receive_message_length': limits.mcpResultBytes })
  const defaults = () => ({
    checks: [],
    lists: [],
    onCheck: allow,
    onList: () => ({ pass: true }),
    onResult: () => ({ pass: true }),
  })
  const port = await promisify(server.bindAsync.bind(server))(
    '127.0.0.1:0',
    ServerCredentials.createInsecure(),
  )
  const bridge = {
    ...defaults(),
    address: `127.0.0.1:${port}`,
    reset: () => void Object.assign(bridge, defaults()),
    stop: () => server.forceShutdown(),
  }
  const handler =
    (seen, script) =>
    async ({ request }, answer) => {
      if (script === 'onList' && request.method !== 'tools/list')
        return answer(null, bridge.onResult(request))
      bridge[seen].push(request)
      try {
        answer(null, await bridge[script](request))
      } catch (error) {
        answer({ code: 14, details: error.message })
      }
    }
  const { check } = authorizationService
  const responseSerialize = (answer) => (Buffer.isBuffer(answer) ? answer : check.responseSerialize(answer))
  server.addService({ check: { ...check, responseSerialize } }, { check: handler('checks', 'onCheck') })
  server.addService(extMcpService, { checkResponse: handler('lists', 'onList') })
  return bridge
}

/** A proxy with a scripted bridge and an issuer. `serve` gives it a route table, and `edit` may change the rendering. */
export async function startRig(start = startProxy) {
  const [bridge, issuer, directory] = await Promise.all([
    startScriptedBridge(),
    startIssuer(),
    temporaryDirectory(),
  ])
  const configFile = join(directory, 'config.json')
  const site = {
    port: await freePort(),
    markerPort: await freePort(),
    bridgeAddress: bridge.address,
    // Long enough for a busy machine. One recorded exchange waits it out.
    bridgeTimeoutSeconds: 10,
    jwksFile: join(directory, 'jwks.json'),
    statsAddress: `127.0.0.1:${await freePort()}`,
    readinessAddress: `127.0.0.1:${await freePort()}`,
  }
  const get = async (url) => (await fetch(url)).text()
  const marker = () => get(`http://127.0.0.1:${site.markerPort}/revision`)
  async function replace(file, text) {
    await writeFile(`${file}.new`, text)
    await rename(`${file}.new`, file)
  }
  const publishKeys = async () => replace(site.jwksFile, await get(issuer.jwksUrl))
  await publishKeys()
  await replace(configFile, serialiseProxyConfig(renderProxyConfig({ routes: [] }, site, '0')))
  const proxy = await start(configFile)
  let revision = 0

  return {
    bridge,
    issuer,
    marker,
    publishKeys,
    origin: `http://127.0.0.1:${site.port}`,
    url: (name) => `http://127.0.0.1:${site.port}/team-a/${name}/mcp`,
    metrics: () => get(`http://${site.statsAddress}/metrics`),
    write: (text) => replace(configFile, text),
    async serve(table, edit?) {
      const config = renderProxyConfig(table, site, String(++revision))
      edit?.(config)
      // agentgateway can miss a rename.
      await eventually(async () => {
        await replace(configFile, serialiseProxyConfig(config))
        await eventually(async () => (await marker()) === String(revision), 2000)
      })
    },
    async stop() {
      await proxy.stop()
      bridge.stop()
      await issuer.stop()
    },
  }
}
