import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from 'yaml'
import { limits } from '../limits.ts'
import { type FieldPath, type SourceDocument, unwrapList } from './documents.ts'
import { ManifestError } from './manifest-error.ts'
import { tidyDocument, YamlFault } from './tidy-yaml.ts'

const parserOptions = {
  // Whatever a %YAML directive says, and with no sets, dates or binaries: JSON would lose their content.
  schema: 'core',
  resolveKnownTags: false,
  merge: true,
  prettyErrors: false,
  // The parser's own check takes quadratic time.
  uniqueKeys: false,
}

/** What comes along when a manifest is copied from a page or a chat. The parser names only the effect. */
const pastingFaults: [RegExp, string][] = [
  [/\u00a0/, 'this line holds a no-break space; type a plain one'],
  [/^\s*```/, 'remove the Markdown fence'],
  [/^\s*\/[/*]/, 'a comment starts with #'],
]

/** Where the path's last key or item is written, as far as the document has it. */
function offsetOf(document: Document, path: FieldPath): number | undefined {
  let node: unknown = document.contents
  let offset = document.contents?.range?.[0]
  for (const part of path) {
    const pair = isMap(node) && node.items.find(({ key }) => isScalar(key) && key.value === part)
    node = pair ? pair.value : isSeq(node) ? node.items[Number(part)] : undefined
    const written = pair ? pair.key : node
    if (!isNode(written)) break
    offset = written.range?.[0]
  }
  return offset
}

function contentOf(document: Document.Parsed): unknown {
  // An unknown tag is only a warning to the parser, but it would silently drop part of a value.
  const [error] = [...document.errors, ...document.warnings]
  if (error) throw new YamlFault(error.message, error.pos[0])
  tidyDocument(document)
  return document.toJS({ maxAliasCount: limits.yamlAliases })
}

/** Reads YAML documents, and so JSON too. Empty documents are dropped and lists are opened. */
export function readYaml(saved: string): SourceDocument[] {
  // Joining files leaves their byte-order marks at the start of lines.
  const text = saved.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '')
  const lines = new LineCounter()
  const lineAt = (offset = 0) => lines.linePos(offset).line
  const undecoded = text.search(/[\0\uFFFD]/)
  if (undecoded >= 0) {
    const line = text.slice(0, undecoded).split('\n').length
    throw new ManifestError([{ line, message: 'holds bytes that are not UTF-8 text; save it as UTF-8' }])
  }
  const documents: SourceDocument[] = []
  for (const document of parseAllDocuments(text, { ...parserOptions, lineCounter: lines })) {
    try {
      const value = contentOf(document)
      if (value === null) continue
      for (const item of unwrapList({ value, lineOf: (path) => lineAt(offsetOf(document, path)) })) {
        documents.push(item)
      }
    } catch (error) {
      const line = lineAt(error instanceof YamlFault ? error.offset : document.range[0])
      const written = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line])
      const hints = pastingFaults.flatMap(([pattern, hint]) => (pattern.test(written) ? hint : []))
      const message = [`invalid YAML: ${(error as Error).message}`, ...hints].join('; ')
      throw new ManifestError([{ document: documents.length + 1, line, message }])
    }
  }
  return documents
}
