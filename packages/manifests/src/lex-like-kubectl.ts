import { CST, Lexer } from 'yaml'

const opening = new Set(['[', '{'])
const closing = new Set([']', '}'])
const controls = new Set([CST.DOCUMENT, CST.FLOW_END, CST.SCALAR])

/** YAML has no `\'`. Only the length matters here, which keeps later offsets right. */
const withKnownEscapes = (quoted: string): string =>
  quoted.includes("\\'") ? quoted.replace(/\\./g, (pair) => (pair === "\\'" ? "''" : pair)) : quoted

/**
 * Helm and kubectl let a quoted string or a bracketed value go on at any indentation, which YAML allows only at the top
 * of a document. So each such value gets a new lexer, for which it is at the top, and which goes on from there.
 */
export function* lexLikeKubectl(text: string): Generator<string> {
  let lexemes = new Lexer().lex(text)
  let offset = 0
  let depth = 0
  // Each lexer searches its line, so a line gets one new lexer at most.
  let lineEnd = -1
  let previous = ''
  for (let step = lexemes.next(); !step.done; step = lexemes.next()) {
    const lexeme = step.value
    const isSyntax = previous !== CST.SCALAR
    const mayGoOn = opening.has(lexeme) || (/^["']/.test(lexeme) && text[offset + lexeme.length] === '\n')
    if (isSyntax && mayGoOn && depth === 0 && offset > lineEnd) {
      lexemes = new Lexer().lex(text.slice(offset))
      // The mark of a document's start.
      lexemes.next()
      lineEnd = text.indexOf('\n', offset)
      if (lineEnd < 0) lineEnd = text.length
      continue
    }
    if (isSyntax && opening.has(lexeme)) depth++
    if (isSyntax && closing.has(lexeme)) depth--
    if (!isSyntax || !controls.has(lexeme)) offset += lexeme.length
    previous = isSyntax ? lexeme : ''
    yield isSyntax && lexeme.startsWith('"') ? withKnownEscapes(lexeme) : lexeme
  }
}
