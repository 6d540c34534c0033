import { createProgram } from '@toolplane/cli/program'
import { build } from 'esbuild'
import { expect, test } from 'vitest'
import { bundleOptions } from '../../scripts/bundle-options.mjs'
import { commandPage, commandsUnder, helpOf } from '../../scripts/reference/command.ts'
import { runCommand } from '../support/run-command.ts'

test('every command has examples in its help', () => {
  const lacking = commandsUnder(createProgram()).filter((command) => !helpOf(command).includes('Examples:'))
  expect(lacking.map((command) => command.name())).toEqual([])
})

test('the reference page follows the help', () =>
  expect(commandPage(createProgram())).toMatchFileSnapshot('../../docs/command.md'))

test.each([
  ['aply', 'Did you mean apply?'],
  ['get routes --ouput json', 'Did you mean --output?'],
  ['get rutes', 'The kinds are routes,'],
  ['grant alice docs', 'A subject is user:ID'],
  ['grant user:alice docs --for 2', 'Give a duration'],
  ['grant user:alice docs --for 1M', 'Give a duration'],
  ['grant user:alice docs --agent bot', 'either a route or --agent'],
  ['revoke user:alice a/docs -n b', 'not in namespace b'],
  ['delete routes', 'a kind and a name'],
  ['apply -f missing.yaml', 'missing.yaml: no such file'],
  ['apply -f -', 'no documents'],
  ['get routes --dir missing', 'no dev is running in missing'],
  ['serve bridge', 'authz-bridge'],
])('%s is refused with the remedy', async (line, remedy) => {
  expect(await runCommand(line.split(' '))).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(remedy),
  })
})

test('a shell can complete commands and options', async () => {
  expect((await runCommand(['completion', 'bash'])).stdout).toContain('toolplane complete')
  expect((await runCommand(['complete', '--', 'gr'])).stdout).toMatch(/^grant\t/)
  expect((await runCommand(['complete', '--', 'grant', '--too'])).stdout).toMatch(/^--tools\t/)
})

test('a command starts without schemas, YAML, services or an MCP client', async () => {
  const entry = 'packages/cli/src/main.ts'
  const options = { entryPoints: [entry], outdir: 'dist', splitting: true, write: false, metafile: true }
  const { outputs } = (await build({ ...bundleOptions, ...options })).metafile
  const loaded = new Set(Object.keys(outputs).filter((file) => outputs[file].entryPoint === entry))
  for (const file of loaded) {
    for (const { path, kind, external } of outputs[file].imports)
      if (kind === 'import-statement' && !external) loaded.add(path)
  }
  const sources = [...loaded].flatMap((file) => Object.keys(outputs[file].inputs))
  expect(sources).toContainEqual(expect.stringContaining('node_modules/commander/'))
  const heavy = /^services\/|node_modules\/(zod|yaml|jose|@modelcontextprotocol)\//
  expect(sources.filter((source) => heavy.test(source))).toEqual([])
})
