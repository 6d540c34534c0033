import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { createProgram } from '@toolplane/cli/program'
import { decisionReasons, specs } from '@toolplane/model'
import { globSync } from 'tinyglobby'
import { expect, onTestFinished, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { apiPage } from '../../scripts/reference/api.ts'
import { jsonSchemas } from '../../scripts/reference/json-schemas.ts'
import { resourcesPage } from '../../scripts/reference/resources.ts'
import { allSettings, settingsPage } from '../../scripts/reference/settings.ts'
import { repositoryRoot } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'

const inRepository = (...path: string[]) => join(repositoryRoot, ...path)
const read = (path: string) => readFileSync(inRepository(path), 'utf8')
const find = (...patterns: string[]) => globSync(patterns, { cwd: repositoryRoot })
const missingFrom = (path: string, names: string[]) =>
  names.filter((name) => !read(path).includes(`\`${name}\``))

test('the resources page follows the schemas', () =>
  expect(resourcesPage()).toMatchFileSnapshot('../../docs/resources.md'))

test('the shipped JSON Schemas follow the schemas', async () => {
  for (const [file, schema] of Object.entries(jsonSchemas))
    await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot(`../../schemas/${file}`)
  expect(readdirSync(inRepository('schemas')).filter((file) => !jsonSchemas[file])).toEqual([])
})

test('the settings page describes every setting', async () => {
  const settings = await allSettings()
  await expect(settingsPage(settings)).toMatchFileSnapshot('../../docs/settings.md')
  expect(settings.filter(({ meaning }) => !meaning).map(({ reader, name }) => `${reader} ${name}`)).toEqual(
    [],
  )
})

test('the API page follows the OpenAPI document', async () => {
  const stack = await startStack()
  onTestFinished(stack.stop)
  const document = await (await fetch(`${stack.endpoints.api}/openapi.json`)).json()
  await expect(apiPage(document)).toMatchFileSnapshot('../../docs/api.md')
})

test('every reason in the source is explained', () => {
  const reason = /(?:\b(?:yes|no|refused|because|ProbeRefusal)\(|[rR]eason(?::| =))\s*'([A-Z][A-Za-z]+)'/g
  const sources = find('{packages,services}/*/src/**/*.ts', '!packages/console')
  const used = new Set(sources.flatMap((file) => [...read(file).matchAll(reason)].map(([, name]) => name)))
  expect(missingFrom('docs/troubleshooting.md', [...used])).toEqual([])

  const rows = read('docs/troubleshooting.md')
    .split('\n## ')
    .slice(1)
    .join('')
    .match(/^\| `[^|]+/gm)
  expect(
    rows
      .join('')
      .match(/\w+/g)
      .filter((name) => !used.has(name)),
  ).toEqual([])
  expect(
    missingFrom(
      'docs/decisions.md',
      Object.keys(decisionReasons).filter((code) => code !== 'allowed'),
    ),
  ).toEqual([])
})

test('every link between pages leads somewhere', () => {
  const anchorsOf = (page: string) =>
    read(page)
      .match(/(?<=^#+ ).+/gm)
      .map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      )
  const broken = find('*.md', '{docs,bench,examples,test/chaos}/**/*.md').flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page
      const found = existsSync(inRepository(target)) && (!anchor || anchorsOf(target).includes(anchor))
      return found ? [] : `${page}: ${link}`
    }),
  )
  expect(broken).toEqual([])
})

const pages = find('*.md', 'docs/*.md')

test('every command and option in the manual exists', () => {
  const program = createProgram()
  function unknownIn([name, ...rest], parent = program) {
    const command = parent.commands.find((one) => one.name() === name)
    if (!command) return [name]
    if (command.commands.some((one) => one.name() === rest[0])) return unknownIn(rest, command)
    const flags = command.options.flatMap(({ short, long }) => [short, long])
    return rest.filter((word) => word.startsWith('-') && ![...flags, '-', '--help'].includes(word))
  }
  const lines = pages.flatMap((page) => [
    ...read(page)
      .replaceAll('\\\n', '')
      .matchAll(/(?:^ *(?:\$ )?|[`(])toolplane ([a-z].*?)(?= -- | #|[`)]|$)/gm),
  ])
  expect(lines.length).toBeGreaterThan(100)
  expect(lines.filter(([, line]) => unknownIn(line.trim().split(/ +/)).length > 0).map(String)).toEqual([])
})

test('every spec in the manual is valid', () => {
  const documents = pages
    .flatMap((page) => [...read(page).matchAll(/```yaml\n(.*?)```/gs)])
    .flatMap(([, block]) => parseAllDocuments(block).map((document) => document.toJS()))
    .flatMap((document) => document.manifests ?? document)
    .filter(({ spec }) => spec)
  // An example that adds a few fields to a policy names no kind.
  const fits = ({ kind, spec }) =>
    (kind ? [specs[kind]] : Object.values(specs)).some((schema) => schema.safeParse(spec).success)
  expect(documents.length).toBeGreaterThan(20)
  expect(documents.filter((document) => !fits(document))).toEqual([])
})

test('every alert is explained', () => {
  expect(missingFrom('docs/operations.md', read('deploy/alerts.yaml').match(/(?<=alert: )\w+/g))).toEqual([])
})
