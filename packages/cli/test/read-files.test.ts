import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { checkDocuments, readYaml } from '@toolplane/manifests'
import { kindNames, limits } from '@toolplane/model'
import { attempt, range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { grant, manifest, route, team } from '../../../test/support/manifests.ts'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { exportTexts } from '../src/manifests/export-texts.ts'
import { readManifestFiles } from '../src/manifests/read-files.ts'

async function read(text: string | Buffer) {
  const file = join(await temporaryDirectory(), 'export.json')
  await writeFile(file, text)
  return readManifestFiles([file])
}

test('an export as JSON is read whole, past the limits on a request', async () => {
  const items = range(limits.documentsPerApply + 1).map((n) => team(`t${n}`, ['user:'.padEnd(500, 'x')]))
  const text = exportTexts(items, 'json').join('')
  expect(text.length).toBeGreaterThan(limits.requestBytes)
  const documents = await read(text)
  expect([documents.length, documents.at(-1).value]).toEqual([items.length, items.at(-1)])
})

const long = {
  ...team('long', []),
  metadata: { name: 'long', annotations: { note: 'é\u200e\u{e0041}'.padEnd(limits.yamlDocumentBytes, 'x') } },
}

test.each([
  ['with escapes', exportTexts([long], 'json').join('')],
  ['with CRLF', exportTexts([long], 'json').join('').replaceAll('\n', '\r\n')],
  ['as the API sends it', `{"revision":1,"items":[\n${JSON.stringify(long)}\n]}`],
])('long JSON %s is read with no syntax tree, and so has no lines', async (_, text) => {
  const [{ value, lineOf }] = await read(text)
  expect([value, lineOf([])]).toEqual([long, undefined])
})

test.each(['\n', '\r\n'])(
  'YAML that is read in pieces keeps its documents and their lines: %j',
  async (end) => {
    const items = range(2000).map((n) => team(`t${n}`, [`user:é${n}`]))
    const documents = exportTexts(items).join('')
    const text = `#${'x'.repeat(limits.requestBytes)}\n${documents}`.replaceAll('\n', end)
    const lines = text.split('\n').length
    const found = await read(text)
    expect(found.map(({ value }) => value)).toEqual(items)
    expect(found.at(-1).lineOf(['spec', 'members', 0])).toBe(lines - 1)
    await expect(read(`${text}spec: {}`)).rejects.toThrow(`export.json:${lines}: invalid YAML`)
  },
)

test('an export keeps a space that ends its last value', async () => {
  const items = ['\u00a0', '\u3000'].map((space) => ({ kind: 'ToolGrant', spec: { reason: `why${space}` } }))
  expect((await read(exportTexts(items).join(''))).map(({ value }) => value)).toEqual(items)
})

test('an export that is cut at any line gives no more than the whole', () => {
  const subjects = ['user:a', 'user:b']
  const expiresAt = '2100-01-01T00:00:00Z'
  const items = [
    route('z/docs', 'https://docs.example.com', { toolFilter: { deny: ['a', 'b'] } }),
    {
      ...manifest('ToolRoute', 'z/far', { upstream: { toolServerRef: { name: 's', namespace: 'y' } } }),
      status: { claim: { defaultGateway: 'g' } },
    },
    { ...manifest('ToolServer', 'y/s', { image: 'i', port: 1 }), status: { url: 'https://s.example.com' } },
    manifest('ToolGateway', 'z/g', { toolGatewayClassName: 'c', guardrails: [{ name: 'g' }] }),
    manifest('RoutePolicy', 'z/docs', { serverId: 'docs', pinTools: true }),
    manifest('GatewayPolicy', 'z/g', { refusalStatus: 200, allowedNamespaces: ['z'] }),
    manifest('Toolset', 'z/all', { routes: ['docs'], toolGatewayRef: { name: 'g' } }),
    grant('z/docs', 'docs', subjects, { expiresAt, resources: ['x://*'], tools: ['a'], readOnly: true }),
    manifest('RequestPolicy', 'z/ask', {
      requesters: subjects,
      route: 'docs',
      tools: ['a'],
      maxDuration: '1h',
      approvers: ['user:c', 'user:d'],
    }),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects, expiresAt }),
    team('all', subjects),
    manifest('Block', 'out', { subjects }),
    manifest('RoleGrant', 'z/see', { subjects, role: 'viewer' }),
    manifest('ClusterRoleGrant', 'see', { subjects, role: 'viewer' }),
  ]
  const lines = exportTexts(items).join('').split('\n')
  const upTo = (end: number) => {
    const documents = readYaml(lines.slice(0, end).join('\n'))
    checkDocuments(documents)
    return documents.map(({ value }) => value)
  }
  const whole = upTo(lines.length)
  expect(whole).toEqual(expect.arrayContaining(items))
  // Only whom something is given to may be missing.
  const rest = (object) =>
    object.kind === 'Block'
      ? object
      : { ...object, spec: { ...object.spec, subjects: [], requesters: [], members: [] } }
  for (const end of range(lines.length)) {
    const part = attempt(() => upTo(end))[1] ?? []
    expect(part.map(rest), `${end} lines`).toEqual(whole.slice(0, part.length).map(rest))
  }
  const order = [...new Set(whole.map(({ kind }) => kind))]
  expect(order).toHaveLength(kindNames.length)
  expect(order.join(' ')).toMatch(
    /^Block RoutePolicy GatewayPolicy .* ToolGrant RequestPolicy AgentGrant RoleGrant ClusterRoleGrant$/,
  )
})

test('JSON that is cut short is called so', async () => {
  const text = exportTexts([team('t', ['user:a'])], 'json').join('')
  await expect(read(text.slice(0, text.indexOf('user:a')))).rejects.toThrow(/JSON seems to be cut short$/)
})

test('long JSON that is not UTF-8 is refused', async () => {
  await expect(read(Buffer.from(exportTexts([long], 'json').join(''), 'latin1'))).rejects.toThrow('not UTF-8')
})

test('a key that is given twice is refused in long JSON too', async () => {
  const text = `{"kind":"Team","kind":"Block","note":"${'x'.repeat(limits.yamlDocumentBytes)}"}`
  await expect(read(text)).rejects.toThrow('kind is given twice')
})
