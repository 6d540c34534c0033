import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { limits } from '@toolplane/model'
import { range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { team } from '../../../test/support/manifests.ts'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { readManifestFiles } from '../src/manifests/read-files.ts'

async function read(text: string) {
  const file = join(await temporaryDirectory(), 'export.json')
  await writeFile(file, text)
  return (await readManifestFiles([file])).map(({ value }) => value)
}

test('an export as JSON is read whole, past the limits on a request', async () => {
  const items = range(limits.documentsPerApply + 1).map((n) => team(`t${n}`, ['user:'.padEnd(500, 'x')]))
  const text = `${JSON.stringify({ items }, null, 2)}\n`
  expect(text.length).toBeGreaterThan(limits.requestBytes)
  const values = await read(text)
  expect([values.length, values.at(-1)]).toEqual([items.length, items.at(-1)])
})

test('a key that is given twice is refused in long JSON too', async () => {
  const text = `{"kind":"Team","kind":"Block","note":"${'x'.repeat(limits.yamlDocumentBytes)}"}`
  await expect(read(text)).rejects.toThrow('kind is given twice')
})
