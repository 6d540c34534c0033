import { limits } from '@toolplane/model'
import { Composer, CST, type Document, type ParseOptions, Parser } from 'yaml'
import { YamlFault } from './tidy-yaml.ts'

export const parserOptions = {
  // Whatever a %YAML directive says, and with no sets, dates or binaries: JSON would lose their content.
  schema: 'core',
  resolveKnownTags: false,
  merge: true,
  prettyErrors: false,
  // The parser's own check takes quadratic time.
  uniqueKeys: false,
}

const tokensPerPause = 5000

/** The composer makes an error for each bad token and cannot be stopped. Their stacks would take most of the memory. */
function withoutStacks(composing: Iterable<Document.Parsed>): Document.Parsed[] {
  const { stackTraceLimit } = Error
  Error.stackTraceLimit = 0
  try {
    return [...composing]
  } finally {
    Error.stackTraceLimit = stackTraceLimit
  }
}

/** One quoted token can hold millions of bad escapes, which no limit on tokens would bound. */
function checkEscapes(source: string, offset: number): void {
  CST.resolveAsScalar({ type: 'double-quoted-scalar', source, offset, indent: 0 }, true, (at, _, message) => {
    throw new YamlFault(message, at)
  })
}

/**
 * Gives one document at a time, so that only one syntax tree is held, and `undefined` where a server may pause.
 * `bounded` applies the limits on a document's size, which a user's own machine does not need.
 */
export function* parseYaml(
  lexemes: Iterable<string>,
  bounded: boolean,
  options?: ParseOptions,
): Generator<Document.Parsed | undefined> {
  const parser = new Parser()
  const composer = new Composer({ ...parserOptions, ...options })
  let start = 0
  let tokens = 0
  let sincePause = 0
  let previous = ''

  function excess(): string | undefined {
    // Each level takes one entry, and the document and a scalar one each.
    if (parser.stack.length > limits.nestingDepth + 2) return `is nested deeper than ${limits.nestingDepth}`
    if (!bounded) return undefined
    const advice = 'separate its objects with --- or send JSON'
    if (tokens > limits.yamlTokensPerDocument)
      return `a document takes at most ${limits.yamlTokensPerDocument} tokens; ${advice}`
    if (parser.offset - start > limits.yamlDocumentBytes)
      return `a document takes at most ${limits.yamlDocumentBytes} bytes; ${advice}`
    return undefined
  }

  for (const lexeme of lexemes) {
    for (const token of parser.next(lexeme)) {
      yield* withoutStacks(composer.next(token))
      if (token.type === 'error') return yield* composer.end(true)
      if (token.type !== 'document') continue
      start = parser.offset
      tokens = 0
    }
    tokens++
    try {
      const fault = excess()
      const offset = parser.offset - lexeme.length
      if (fault) throw new YamlFault(fault, offset)
      if (previous !== CST.SCALAR && lexeme.startsWith('"') && lexeme.includes('\\'))
        checkEscapes(lexeme, offset)
    } catch (fault) {
      yield* composer.end()
      throw fault
    }
    previous = lexeme
    if (++sincePause % tokensPerPause === 0) yield undefined
  }
  for (const token of parser.end()) yield* withoutStacks(composer.next(token))
  yield* composer.end()
}
