import { execFile } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { decodeRouteContext } from '@toolplane/gateway-protocol'
import { requiredFilesOf, routeTable } from '@toolplane/model'
import { formatAddress } from '@toolplane/service-kit'
import Ajv from 'ajv/dist/2020.js'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import {
  agentgatewayBin,
  agentgatewayTest,
  readSharedJson,
  sharedTest,
} from '../../../test/support/shared.ts'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { jwtAuthOf, mcpRoutesOf, proxyConfig, renderProxyConfig, serialiseProxyConfig } from '../src/index.ts'
import { jwtAuth, tableOf } from './tables.ts'

const site = {
  port: 4000,
  markerPort: 4001,
  bridgeAddress: 'authz-bridge:9100',
  jwksFile: '/config/jwks.json',
  statsAddress: '127.0.0.1:15020',
  readinessAddress: '0.0.0.0:15021',
  relay: { address: '127.0.0.1:4002', token: 'relay-token' },
}

const filesFor = ({ routes }) =>
  Object.fromEntries(routes.flatMap(requiredFilesOf).map(({ id, type }) => [id, `/config/${type}`]))

const render = (table, change = {}) =>
  renderProxyConfig(table, { ...site, credentialFiles: filesFor(table), ...change }, '42')

const folder = join(import.meta.dirname, 'goldens')
const goldens = readdirSync(folder)
  .filter((file) => file.endsWith('.in.yaml'))
  .map((file) => ({
    name: file.replace('.in.yaml', ''),
    table: routeTable.parse(parse(readFileSync(join(folder, file), 'utf8'))),
  }))

const pieces = [
  ...'$"\'\\{}|^[]`<> #?&/\n\0\x7f\x85\x90\u2028\ufeff\uffffé😀',
  '$HOME',
  '$1',
  '\\ud800',
  '\ud800',
  '%2F',
  '# yaml-language-server: $schema',
]
const hostile = fc.string({ unit: fc.constantFrom(...pieces), minLength: 1 })
const hostileUrl = fc
  .tuple(
    fc.constantFrom('http', 'https'),
    fc.constantFrom('a.example.com', 'a_b.example.com.', '192.0.2.1', '[2001:db8::1]', 'bücher.example'),
    fc.constantFrom('', ':80', ':443', ':65535'),
    hostile,
  )
  .map(
    ([scheme, host, port, rest]) => new URL(`${scheme}://${host}${port}/${rest.replace(/[#\\]/g, '')}`).href,
  )
const hostileRoute = fc.record({
  name: fc.constantFrom('a', '1e3', 'a.b', 'n'.repeat(253)),
  serverId: fc.oneof(fc.stringMatching(/^[A-Za-z0-9][A-Za-z0-9._-]*$/), fc.constant('X'.repeat(317))),
  url: hostileUrl,
  transport: fc.constantFrom('http', 'sse'),
  forwardBearer: fc.boolean(),
})
const hostileTables = fc.sample(
  fc
    .tuple(
      fc.constantFrom('jwt', 'optional', 'none'),
      hostile,
      fc.array(hostileRoute, { minLength: 1 }),
      fc.constantFrom(undefined, 'https://[2001:db8::1]:8443'),
    )
    .map(([mode, text, routes, publicUrl]) => {
      const auth =
        mode === 'none' ? { mode } : jwtAuth(`https://idp.example.com/${text}`, { mode, audiences: [text] })
      return routeTable.parse(tableOf(auth, routes, { agentClients: { cli: text }, publicUrl }))
    }),
  { seed: 3, numRuns: 100 },
)

const allTables = [...goldens.map(({ table }) => table), ...hostileTables]

test.each(goldens)('$name', async ({ name, table }) => {
  await expect(`${JSON.stringify(render(table), null, 2)}\n`).toMatchFileSnapshot(
    join(folder, `${name}.out.json`),
  )
})

test('hostile text stays text', () => {
  for (const table of hostileTables) {
    const text = serialiseProxyConfig(render(table))
    expect(text).not.toMatch(/[$\x7f-\x9f\u2028\ufeff\uffff]/)
    const config = proxyConfig.parse(JSON.parse(text))
    expect(jwtAuthOf(config)?.issuer).toBe(table.access.auth.issuer?.toWellFormed())
    for (const [index, route] of mcpRoutesOf(config).entries()) {
      expect(route.policies.jwtAuth ?? config.policies.at(-1).policy.jwtAuth).toEqual(jwtAuthOf(config))
      const given = table.routes[index]
      const [target] = route.backends[0].mcp.targets
      const endpoint = given.upstream.transport === 'sse' ? target.sse : target.mcp
      const url = `${target.policies?.backendTLS ? 'https' : 'http'}://${formatAddress(endpoint)}${endpoint.path}`
      expect(new URL(url).href).toBe(given.upstream.url.replace(/^([^?]*)\?$/, '$1'))
      expect(target.name).toMatch(/^[a-z0-9]{1,63}$/)
      expect(route.name).toContain(given.fingerprint)
      expect(decodeRouteContext(route.policies.extAuthz.protocol.grpc.context)).toMatchObject({
        server: given.serverId,
        auth: table.access.auth.mode,
        agentClients: new Map(Object.entries(table.access.agentClients)),
      })
    }
  }
})

sharedTest("every config passes agentgateway's schema", () => {
  const schema = readSharedJson('oracles/agentgateway/config.schema.json')
  const validate = new Ajv({ strict: false, validateFormats: false }).compile(schema)
  expect(validate({ binds: [{ prot: 1 }] })).toBe(false)
  for (const table of allTables) {
    validate(JSON.parse(serialiseProxyConfig(render(table))))
    expect(validate.errors).toBeNull()
  }
})

agentgatewayTest('agentgateway loads every config', async () => {
  const directory = await temporaryDirectory()
  const [file, jwksFile] = [join(directory, 'config.json'), join(directory, 'jwks.json')]
  await writeFile(jwksFile, '{"keys": []}')
  for (const table of allTables) {
    await writeFile(file, serialiseProxyConfig(render(table, { jwksFile, credentialFiles: {} })))
    const { stdout } = await promisify(execFile)(agentgatewayBin, ['--validate-only', '-f', file])
    expect(stdout).toContain('Configuration is valid')
  }
})
