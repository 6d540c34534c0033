import { limits } from '@toolplane/model'
import { isForeignObject } from './check-manifest.ts'
import { unwrapList } from './documents.ts'
import { lexLikeKubectl } from './lex-like-kubectl.ts'
import { parseYaml } from './parse-yaml.ts'
import { tidyDocument, type YamlUse } from './tidy-yaml.ts'

/** Given twice, one of these may hide an object of ours behind a missing `---` or dash. */
const tellsObjectsApart = (key: unknown) => key === 'apiVersion' || key === 'kind' || key === 'items'

/**
 * Reads one document as Helm and kubectl do, and gives its value only if it holds nothing but other systems' objects.
 * Ours are never read so: two forgotten quotes would turn the fields between them, such as a grant's `tools`, into text.
 */
export function* readForeign(text: string, bounded: boolean, used: YamlUse): Generator<undefined, unknown> {
  const values: unknown[] = []
  try {
    for (const document of parseYaml(lexLikeKubectl(text), bounded, { strict: false })) {
      yield
      if (!document) continue
      if (document.errors.length > 0) return undefined
      tidyDocument(document, used, tellsObjectsApart)
      values.push(structuredClone(document.toJS({ maxAliasCount: limits.yamlAliases })))
    }
  } catch {
    // The caller reports the fault that brought it here.
    return undefined
  }
  const [value] = values
  const isForeign = values.length === 1 && unwrapList({ value }).every((item) => isForeignObject(item.value))
  return isForeign ? value : undefined
}
