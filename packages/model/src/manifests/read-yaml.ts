import { type Document, isNode, isPair, isScalar, LineCounter, parseAllDocuments, visit } from 'yaml'
import { limits } from '../limits.ts'
import { type FieldPath, type SourceDocument, unwrapList } from './documents.ts'
import { ManifestError } from './manifest-error.ts'

const numericFields = new Set<unknown>(['port', 'replicas', 'revision', 'generation'])

/** A name such as `007` or `1.10` means its text, which reading it as a number would lose. */
function keepNumbersAsWritten(document: Document): void {
  visit(document, {
    Scalar(_, scalar, ancestors) {
      if (typeof scalar.value !== 'number') return
      const parent = ancestors.at(-1)
      const numeric = isPair(parent) && isScalar(parent.key) && numericFields.has(parent.key.value)
      if (!numeric) scalar.value = scalar.source
    },
  })
}

function lineIn(document: Document, lines: LineCounter, path: FieldPath): number | undefined {
  for (let length = path.length; length >= 0; length--) {
    const node = length > 0 ? document.getIn(path.slice(0, length), true) : document.contents
    if (isNode(node) && node.range) return lines.linePos(node.range[0]).line
  }
  return undefined
}

/** Reads YAML documents, and so JSON too. Empty documents are dropped and lists are opened. */
export function readYaml(text: string): SourceDocument[] {
  const lines = new LineCounter()
  const documents: SourceDocument[] = []
  for (const document of parseAllDocuments(text, { lineCounter: lines, merge: true, prettyErrors: false })) {
    const broken = (cause: string, offset: number) =>
      new ManifestError([
        {
          document: documents.length + 1,
          line: lines.linePos(offset).line,
          message: `invalid YAML: ${cause}`,
        },
      ])
    // An unknown tag is only a warning to the parser, but it would silently drop part of a value.
    const [error] = [...document.errors, ...document.warnings]
    if (error) throw broken(error.message, error.pos[0])
    let value: unknown
    try {
      keepNumbersAsWritten(document)
      value = document.toJS({ maxAliasCount: limits.yamlAliases })
    } catch (cause) {
      throw broken((cause as Error).message, document.range[0])
    }
    if (value === null) continue
    for (const item of unwrapList({ value, lineOf: (path) => lineIn(document, lines, path) }))
      documents.push(item)
  }
  return documents
}
