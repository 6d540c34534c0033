import { readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { createProgram } from '@toolplane/cli/program'
import { expect, test } from 'vitest'
import { repositoryRoot, runCommand } from './support/run-command.ts'

function helpOf(command): string {
  let help = ''
  const writeOut = (text) => {
    help += text
  }
  command.configureOutput({ writeOut, getOutHelpWidth: () => 100, getOutHasColors: () => false }).outputHelp()
  return `\`\`\`text\n${help}\`\`\`\n`
}

const sectionsUnder = (parent, prefix = '') =>
  parent
    .createHelp()
    .visibleCommands(parent)
    .filter((command) => command.name() !== 'help')
    .flatMap((command) => [
      `## ${prefix}${command.name()}\n\n${helpOf(command)}`,
      ...sectionsUnder(command, `${command.name()} `),
    ])

const introduction = `# The command

<!-- Generated from packages/cli. To refresh: npm run docs -->

From a clone, \`npm run build\` writes the command to \`dist/toolplane.js\`.

A command that writes returns once its change is enforced. Results go to standard output; warnings, errors and
progress go to standard error. Control characters in names, descriptions and tool results are shown as \`\\u001b\`.
`

test('the reference page is the help of every command', async () => {
  const program = createProgram()
  const sections = sectionsUnder(program)
  expect(sections.filter((section) => !section.includes('Examples:'))).toEqual([])
  await expect([introduction, helpOf(program), ...sections].join('\n')).toMatchFileSnapshot(
    '../docs/command.md',
  )
})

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

async function loadedWith(file: string, found = new Map()) {
  const code = await readFile(file, 'utf8')
  found.set(file, code)
  for (const [, path] of code.matchAll(/^(?:import|\} from|import .* from) "(\.[^"]+)";$/gm)) {
    const imported = join(dirname(file), path)
    if (!found.has(imported)) await loadedWith(imported, found)
  }
  return found
}

test('a command starts without schemas, YAML, services or an MCP client', async () => {
  const code = [...(await loadedWith(join(repositoryRoot, 'dist/toolplane.js'))).values()].join('\n')
  expect(code).toContain('// node_modules/commander/')
  expect(
    code.match(/^\/\/ (services\/|.*node_modules\/(zod|yaml|jose|@modelcontextprotocol)\/).*/gm),
  ).toBeNull()
})
