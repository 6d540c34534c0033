import { Document, visit } from 'yaml'
import { oneLine } from './escape.ts'

/** YAML that older parsers read alike, and whose meaning survives the escaping of control characters. */
export function toYaml(data: unknown): string {
  const document = new Document(data, { aliasDuplicateObjects: false, compat: 'yaml-1.1' })
  visit(document, {
    Scalar(_, scalar) {
      // Escapes mean something only between double quotes.
      if (oneLine(String(scalar.value)) !== String(scalar.value)) scalar.type = 'QUOTE_DOUBLE'
    },
  })
  // Only the line's end goes, since the last value may end in a no-break space.
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).slice(0, -1)
}
