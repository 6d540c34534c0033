import { constants } from 'node:buffer'
import { attempt } from 'es-toolkit'
import { Failure } from '../failure.ts'
import { lineByLine } from '../terminal/escape.ts'
import type { Format } from '../terminal/output.ts'
import { toYaml } from '../terminal/to-yaml.ts'
import { inSafeOrder } from './export-order.ts'

/** What an export prints. It is made whole first, since half of it would apply, and prune the rest. */
export function exportTexts(items: { kind: string }[], format: Format = 'yaml'): string[] {
  if (format === 'yaml') return inSafeOrder(items).map((item) => lineByLine(`---\n${toYaml(item)}\n`))
  const [, json] = attempt(() => lineByLine(`${JSON.stringify({ items }, null, 2)}\n`))
  // Node's limit on a string counts the bytes when `apply` decodes it.
  if (json && Buffer.byteLength(json) <= constants.MAX_STRING_LENGTH) return [json]
  throw new Failure('this export is too large for one JSON document; leave out -o json to get it as YAML')
}
