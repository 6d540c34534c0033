import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { cp, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { longDeadlines } from '../support/deadlines.ts'
import { repositoryRoot } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

// The variables of the npm that runs the tests would point a second one at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      !/^(npm_(?!config_(registry|cache)$)|INIT_CWD|TOOLPLANE_|DATABASE_URL|NATS_URL|OPENFGA_)/.test(name),
  ),
)
const run = async (cwd: string, command: string, ...args: string[]) =>
  (
    await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
      throw new Error(error.message + error.stdout)
    })
  ).stdout

/** Packing rebuilds dist/, which other tests are running. */
async function copyOfCheckout(): Promise<string> {
  const copy = await temporaryDirectory()
  const filter = (path: string) =>
    !/^\/(node_modules|dist|\.git|\.toolplane|\.turbo)$/.test(path.slice(repositoryRoot.length))
  await cp(repositoryRoot, copy, { recursive: true, filter })
  await mkdir(join(copy, 'node_modules'))
  for (const name of await readdir(join(repositoryRoot, 'node_modules'))) {
    if (name !== '.cache')
      await symlink(join(repositoryRoot, 'node_modules', name), join(copy, 'node_modules', name))
  }
  return copy
}

async function install(pack: (into: string) => Promise<unknown>): Promise<string> {
  const project = await temporaryDirectory()
  await pack(project)
  const [file] = await readdir(project)
  await writeFile(join(project, 'package.json'), '{"type": "module"}')
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', `./${file}`)
  return project
}

let project: string
let toolplane: string
let dev
let ready
beforeAll(async () => {
  const checkout = await copyOfCheckout()
  await mkdir(join(checkout, 'dist/chunks'), { recursive: true })
  await writeFile(join(checkout, 'dist/chunks/stale.js'), '')
  project = await install((into) => run(checkout, 'npm', 'pack', '--pack-destination', into))
  toolplane = join(project, 'node_modules/.bin/toolplane')
  const stdio = ['ignore', 'pipe', 'inherit']
  dev = spawn(toolplane, ['dev', '--dir', 'data', '--port', '0', '--json'], {
    cwd: project,
    env: { ...env, ...longDeadlines },
    stdio,
  })
  for await (const line of createInterface({ input: dev.stdout })) {
    ready = JSON.parse(line)
    break
  }
  expect(ready).toBeDefined()
}, 600_000)
afterAll(() => dev?.kill() && once(dev, 'close'))

test('the installed command serves a call and the console', async () => {
  const answer = await run(
    project,
    toolplane,
    'call',
    'demo',
    'get_doc',
    '--as',
    'user:alice',
    '--dir',
    'data',
  )
  expect(answer).toContain('This call went through the gateway')
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(ready.api)).text())
  expect((await fetch(new URL(script, ready.api))).headers.get('content-type')).toContain('javascript')
})

test('the package has its schemas and licences, and nothing of an earlier build', async () => {
  const installed = (path: string) => join(project, 'node_modules/toolplane', path)
  const present = ['LICENSE', 'schemas/manifest.json', 'dist/chunks/stale.js', 'packages'].filter((path) =>
    existsSync(installed(path)),
  )
  expect(present).toEqual(['LICENSE', 'schemas/manifest.json'])
  const links = (await readFile(installed('README.md'), 'utf8')).matchAll(/]\((?!https?:)([^)#]+)/g)
  expect([...links].map(([, path]) => path).filter((path) => !existsSync(installed(path)))).toEqual([])
  const notices = await readFile(installed('dist/THIRD-PARTY-NOTICES'), 'utf8')
  for (const name of ['fastify', 'react'])
    expect(notices).toMatch(new RegExp(`^${name} .+\n\nMIT License`, 'm'))
})

test("the client installs by itself, and the API page's sample type-checks and runs", {
  timeout: 300_000,
}, async () => {
  const user = await install((into) => run(repositoryRoot, 'npm', 'run', 'pack:client', '--', into))
  const [, sample] = /```ts\n(.*?)```/s.exec(await readFile(join(repositoryRoot, 'docs/api.md'), 'utf8'))
  const program = [
    sample.replace('https://toolplane.example.com', ready.api).replace('TOKEN', ready.token),
    "import { signAgentContext } from '@toolplane/client/agent-context'",
    "signAgentContext({ secret: 'secret', agentId: 'bot' })",
    '// @ts-expect-error: the types reach into the model',
    "buildManifest('Team', { name: 'sre' }, { members: 7 })",
    "console.log((await client.get('ToolGrant', 'triage')).metadata.revision === revision)",
  ]
  await writeFile(join(user, 'main.ts'), program.join('\n'))
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2022', types: [] }
  await writeFile(join(user, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
  await run(user, join(repositoryRoot, 'node_modules/.bin/tsc'))
  expect(await run(user, process.execPath, 'main.js')).toBe('true\n')
})
