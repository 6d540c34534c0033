import type { Manifest } from '@toolplane/api'
import { checkDocuments } from '@toolplane/manifests'
import { Failure } from '../failure.ts'
import { type Format, print, printData, warn } from '../terminal/output.ts'
import { toYaml } from '../terminal/to-yaml.ts'

/** The remarks go to standard error, and into the YAML as comments. */
export async function printManifests(
  manifests: Manifest[],
  remarks: string[],
  { output, mayBeEmpty }: { output?: Format; mayBeEmpty?: boolean },
): Promise<void> {
  warn(remarks)
  if (manifests.length === 0 && !mayBeEmpty) throw new Failure('there is nothing to import')
  if (manifests.length > 0) checkDocuments(manifests.map((value) => ({ value })))
  if (output === 'json') return printData({ items: manifests }, 'json')
  print([
    ...remarks.map((line) => `# ${line}`),
    ...manifests.flatMap((one) => ['---', ...toYaml(one).split('\n')]),
  ])
}
