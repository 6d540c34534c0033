import { type FieldPath, limits } from '@toolplane/model'
import { type Document, isMap, isNode, isScalar, isSeq, Lexer, parseDocument } from 'yaml'
import { type SourceDocument, tooManyDocuments, unwrapList } from './documents.ts'
import { readForeign } from './foreign-yaml.ts'
import { ManifestError } from './manifest-error.ts'
import { parserOptions, parseYaml } from './parse-yaml.ts'
import { tidyDocument, YamlFault, type YamlUse } from './tidy-yaml.ts'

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

function contentOf(document: Document.Parsed, used: YamlUse): unknown {
  // An unknown tag is only a warning to the parser, but it would silently drop part of a value.
  const [error] = [...document.errors, ...document.warnings]
  if (error) throw new YamlFault(error.message, error.pos[0])
  tidyDocument(document, used)
  // The parser's strings are slices of the whole text, which one stored name would otherwise keep in memory.
  return structuredClone(document.toJS({ maxAliasCount: limits.yamlAliases }))
}

/**
 * Ends each line with LF, and drops the byte-order marks that joining files leaves at the start of lines.
 * It works in slices, because one `replace` holds dozens of bytes for each match.
 */
const withPlainLines = (text: string): string =>
  /[\r\uFEFF]/.test(text)
    ? text
        .replace(/^\uFEFF+/, '')
        .replace(/.{1,65536}\n?\uFEFF*/gs, (slice) => slice.split(/(?:\r\n?|\n)\uFEFF*/).join('\n'))
    : text

const lineStart = (text: string, offset: number) => (offset > 0 ? text.lastIndexOf('\n', offset - 1) + 1 : 0)

/** Lines are wanted only for faults, so a document is parsed again then, and no syntax tree is kept for it. */
function lineFinder(text: string, firstLine: number) {
  let parsed: { start: number; document: Document } | undefined
  let counted = 0
  let line = firstLine
  function lineAt(offset: number): number {
    for (; counted < offset; counted++) if (text[counted] === '\n') line++
    while (counted > offset) if (text[--counted] === '\n') line--
    return line
  }
  const within = (from: number, end: number) => (path: FieldPath) => {
    const start = lineStart(text, from)
    if (parsed?.start !== start)
      parsed = { start, document: parseDocument(text.slice(start, end), parserOptions) }
    return lineAt(start + (offsetOf(parsed.document, path) ?? 0))
  }
  return { lineAt, within }
}

interface YamlValue {
  value: unknown
  start: number
  end: number
}

/** No string or bracket can hold such a line, so a fault before it does not move it. */
function nextSeparator(text: string, offset: number): number {
  const separator = /\n---(?![^ \t\n])/g
  separator.lastIndex = offset
  return (separator.exec(text)?.index ?? text.length - 1) + 1
}

/** A document that YAML's rules refuse is still given if it is another system's, and Helm and kubectl would take it. */
function* valuesIn(text: string, bounded: boolean, used: YamlUse): Generator<YamlValue | undefined> {
  for (let from = 0; from < text.length; ) {
    let given = from
    let usedBefore = { ...used }
    let at = 0
    try {
      for (const document of parseYaml(new Lexer().lex(text.slice(from)), bounded)) {
        yield undefined
        if (!document) continue
        at = document.range[0]
        const value = contentOf(document, used)
        given = from + document.range[2]
        usedBefore = { ...used }
        yield { value, start: from + at, end: given }
      }
      return
    } catch (error) {
      const offset = from + Math.max((error instanceof YamlFault ? error.offset : undefined) ?? at, 0)
      const end = nextSeparator(text, offset)
      Object.assign(used, usedBefore)
      const value = yield* readForeign(text.slice(given, end), bounded, used)
      if (!value) throw new YamlFault((error as Error).message, offset)
      yield { value, start: given, end }
      from = end
    }
  }
}

/** As `readYaml`, in steps. `undefined` marks where a server may pause, and `bounded` applies its limits. */
export function* readYamlInSteps(
  saved: string,
  bounded: boolean,
  firstLine = 1,
): Generator<SourceDocument | undefined> {
  const text = withPlainLines(saved)
  const { lineAt, within } = lineFinder(text, firstLine)
  const undecoded = text.search(/[\0\uFFFD]/)
  if (undecoded >= 0) {
    const message = 'holds bytes that are not UTF-8 text; save it as UTF-8'
    throw new ManifestError([{ line: lineAt(undecoded), message }])
  }
  const used = { values: 0, keys: 0, aliasBytes: 0 }
  const most = bounded ? limits.documentsPerApply : Infinity
  let count = 0
  let empty = 0
  try {
    for (const document of valuesIn(text, bounded, used)) {
      yield undefined
      if (!document) continue
      const { value, start, end } = document
      const items = value === null ? [] : unwrapList({ value, lineOf: within(start, end) }, most)
      count += items.length
      if (items.length === 0) empty++
      if (Math.max(count, empty) > most) throw tooManyDocuments()
      if (bounded && used.values > limits.valuesPerApply)
        throw new ManifestError([{ message: `one apply takes at most ${limits.valuesPerApply} values` }])
      if (bounded && used.keys > limits.keysPerApply)
        throw new ManifestError([{ message: `one apply takes at most ${limits.keysPerApply} keys` }])
      yield* items
    }
  } catch (error) {
    if (!(error instanceof YamlFault)) throw error
    const { offset = 0 } = error
    const [written = ''] = text.slice(lineStart(text, offset)).split('\n', 1)
    const hints = pastingFaults.flatMap(([pattern, hint]) => (pattern.test(written) ? hint : []))
    if (/^\s*\{\s*"/.test(text) && !text.trimEnd().endsWith('}'))
      hints.push('this JSON seems to be cut short')
    else if (error.message.startsWith('Missing closing')) hints.push('close it, or indent its next line')
    const message = [`invalid YAML: ${error.message.slice(0, 400)}`, ...hints].join('; ')
    throw new ManifestError([{ document: count + 1, line: lineAt(offset), message }])
  }
}

/** Reads YAML documents, and so JSON too. Empty documents are dropped and lists are opened. */
export function readYaml(saved: string, firstLine?: number): SourceDocument[] {
  const documents: SourceDocument[] = []
  for (const document of readYamlInSteps(saved, false, firstLine)) if (document) documents.push(document)
  return documents
}
