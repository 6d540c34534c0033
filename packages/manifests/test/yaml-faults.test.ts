import { expect, test } from 'vitest'
import { Lexer } from 'yaml'
import { parseYaml } from '../src/parse-yaml.ts'
import { readYaml } from '../src/read-yaml.ts'

test('the errors of a document hold no stacks, and other errors still do', () => {
  const [{ errors }] = [...parseYaml(new Lexer().lex('[,,,]'), true)]
  expect(errors.map(({ stack }) => stack.includes('\n'))).toEqual([false, false, false])
  expect(new Error().stack).toContain('\n')
})

test('the first of many bad escapes ends the reading, and is named with its place', () => {
  const text = `a: 1\n---\nb: 1\nc: "${'\\q'.repeat(1000)}"`
  expect(() => [...parseYaml(new Lexer().lex(text), true)]).toThrow('Invalid escape sequence')
  expect(() => readYaml(text)).toThrow('document 2 at line 4: invalid YAML: Invalid escape sequence \\q')
})

test('a backslash after a quote is text in a block or a later line of a plain scalar', () => {
  const [{ value }] = readYaml('a: |\n  "\\q"\nb: x\n  "\\q"\nc: "\\t"')
  expect(value).toEqual({ a: '"\\q"\n', b: 'x "\\q"', c: '\t' })
  expect(readYaml('|\n"\\q"')[0].value).toBe('"\\q"\n')
})
