import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { writeCredential } from '@toolplane/dev-env/dev-directory'
import { Ajv } from 'ajv'
import { buildSync } from 'esbuild'
import { globSync } from 'tinyglobby'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { installed, lacking } from '../interop/install.ts'
import { addCatalogued } from '../requests/support.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest } from '../support/manifests.ts'
import { repositoryRoot } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

const read = (path: string) => readFileSync(join(repositoryRoot, path), 'utf8')
const examples = globSync('examples/**/*.yaml', { cwd: repositoryRoot }).sort()
const documentsOf = (path: string) => parseAllDocuments(read(path)).map((document) => document.toJS())

const editor = new Ajv({ strict: false, validateFormats: false })
for (const file of globSync('*.json', { cwd: join(repositoryRoot, 'schemas') }))
  editor.addSchema(JSON.parse(read(`schemas/${file}`)), file)
const editorAccepts = (document) => editor.validate('manifest.json', document)

const secret = 'a secret of the tests'

// Its resolver knows none of the examples' hosts, so no probe leaves the process.
let stack
beforeAll(async () => {
  stack = await startStack({ environment: { CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret } })
})
afterAll(() => stack?.stop())

const healthy = (type) => (type === 'ResolutionFailed' ? 'False' : 'True')

async function faultsIn(path: string): Promise<string[]> {
  const objects = await Promise.all(
    documentsOf(path).map(({ kind, metadata }) => stack.client.get(kind, metadata.name, metadata)),
  )
  return objects.flatMap(({ kind, status }) =>
    status.conditions
      .filter(({ type, status }) => type !== 'Catalogued' && status !== healthy(type))
      .map(({ reason }) => `${kind} ${reason}`),
  )
}

const waitingForKey = {
  'examples/vendor.yaml': ['ToolRoute CredentialUnusable', 'RoutePolicy CredentialUnusable'],
}

test.each(examples)('%s suits the JSON Schema, applies, and comes into force', async (path) => {
  expect(documentsOf(path).filter((document) => !editorAccepts(document))).toEqual([])
  await stack.apply(read(path))
  await eventually(async () => expect(await faultsIn(path)).toEqual(waitingForKey[path] ?? []))
})

test("the vendor's route is Ready once its key is there", async () => {
  await stack.apply(read('examples/vendor.yaml'))
  await writeCredential(stack.context.dir, 'search-key', 'key')
  await eventually(async () => expect(await faultsIn('examples/vendor.yaml')).toEqual([]))
})

test('the JSON Schema marks mistakes, and leaves other systems alone', () => {
  const good = grant('readers', 'docs', ['user:alice'])
  expect(editorAccepts(good)).toBe(true)
  expect(editorAccepts({ ...good, spec: { ...good.spec, tool: ['get_*'] } })).toBe(false)
  expect(editorAccepts({ ...good, spec: { ...good.spec, tools: [] } })).toBe(false)
  expect(editorAccepts({ ...good, kind: 'ToolGrants' })).toBe(false)
  expect(editorAccepts({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'support' } })).toBe(true)
})

describe('the example agents', () => {
  beforeAll(async () => {
    await addCatalogued(stack, 'notes', stack.keep(await startUpstream()).url)
    await stack.apply(
      grant('notes-ann', 'notes', ['user:ann'], { tools: ['get_*'] }),
      grant('notes-bot', 'notes', ['agent:note-bot'], { tools: ['*_doc'] }),
      manifest('AgentGrant', 'note-bot', { agent: 'note-bot', subjects: ['user:ann'] }),
    )
  })

  const programs = {
    'agent.py': async (source) => [await installed('python-2', 'bin/python'), source],
    async 'agent.ts'(source) {
      const outfile = join(await temporaryDirectory(), 'agent.cjs')
      buildSync({ entryPoints: [source], outfile, bundle: true, platform: 'node' })
      return [process.execPath, outfile]
    },
  }

  test.for(Object.keys(programs))(
    '%s gets only what both it and its person are granted',
    { timeout: 300_000 },
    async (name, { skip }) => {
      if (name.endsWith('.py') && lacking) skip(`lacks ${lacking}`)
      const [command, script] = await programs[name](join(repositoryRoot, 'examples/agent', name))
      const env = {
        TOOLPLANE_GATEWAY_TOKEN: await stack.token('ann'),
        CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret,
      }
      const run = (url, ...call) =>
        new Promise((resolve) =>
          execFile(command, [script, url, 'note-bot', ...call], { env }, (error, stdout, stderr) =>
            resolve([error?.code ?? 0, stdout || stderr]),
          ),
        )
      const toolset = `${stack.endpoints.gateway}/mcp`
      expect(await run(toolset)).toEqual([0, 'notes__get_doc\n'])
      expect(await run(toolset, 'notes__get_doc', '{"id": 1}')).toEqual([0, 'called get_doc\n'])
      expect(await run(stack.routeUrl('notes'), 'get_secret')).toEqual([
        1,
        expect.stringMatching(/^[^\n]*agent[^\n]*\n$/),
      ])
      if (!name.endsWith('.py')) return
      env.TOOLPLANE_GATEWAY_TOKEN = `Bearer ${env.TOOLPLANE_GATEWAY_TOKEN}`
      expect(await run(toolset)).toEqual([1, expect.stringMatching(/^The gateway answered 401[^\n]*\n$/)])
    },
  )
})
