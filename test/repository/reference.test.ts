import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { decisionReasons } from '@toolplane/model'
import { globSync } from 'tinyglobby'
import { expect, onTestFinished, test } from 'vitest'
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
