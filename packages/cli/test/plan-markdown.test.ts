import { limits } from '@toolplane/model'
import { range } from 'es-toolkit'
import fc from 'fast-check'
import { marked } from 'marked'
import { expect, test } from 'vitest'
import { planMarkdown } from '../src/plan/plan-markdown.ts'

/** A plan with this text wherever a user's can be, in each section as many times. */
function planOf(text: string, count = 1) {
  const times = (make) => range(count).map(make)
  const access = times((n) => ({ subject: `${text}${n}`, route: text, tool: text, only: text }))
  const undoes = (revision) => [{ revision, time: '2027-01-01T00:00:00Z', actor: text, reason: text }]
  return {
    revision: 1,
    changes: times((n) => ({
      kind: 'Team',
      name: text,
      action: 'update',
      diff: [{ field: text, after: text }],
      undoes: undoes(n),
    })),
    skipped: times(() => ({ apiVersion: text, kind: text, name: text })),
    access: { gained: access, lost: access },
    toolsets: times(() => ({ toolset: text, joined: [text], left: [] })),
    warnings: ['unlisted-gain', 'unknown-team', 'groups'].map((code) => ({ code, message: `x${text}` })),
  }
}

const commentOn = (plan) => `${planMarkdown(plan).join('\n')}\n`
const outsideCode = (text) => marked.parse(commentOn(planOf(text))).replace(/<code>[^<]*<\/code>/g, '')

test("no text of a user's is read as Markdown, HTML or a mention", () => {
  const tricks = [
    '`',
    '``',
    '```',
    '`'.repeat(20),
    '\n',
    '\r',
    '\n\n# ',
    '\\',
    ' ',
    '|',
    '@all',
    '#1',
    '**',
    '</details>',
    '<!--',
    '<img src=x>',
    '[a](https://example.com)',
    'www.example.com',
    '\n/merge',
    '\u202e',
  ]
  const texts = fc
    .array(fc.constantFrom(...tricks), { minLength: 1, maxLength: 6 })
    .map((parts) => parts.join(''))
  const plain = outsideCode('plain')
  expect(plain).not.toContain('plain')
  fc.assert(
    fc.property(texts, (text) => outsideCode(text) === plain),
    { seed: 1, numRuns: 300 },
  )
})

test('gains come first, and a plan that fits is whole', () => {
  const comment = commentOn(planOf('a', 20))
  expect(comment.match(/^### .*/gm)).toEqual([
    '### Gains',
    '### Loses',
    '### Undoes changes of',
    '### Warnings',
  ])
  expect(comment).not.toMatch(/cut|more/)
})

test.each([
  ['many lines', 'é'.repeat(20), 600],
  ['long lines', '😀`'.repeat(2000), 20],
  ['one long line', 'x'.repeat(5000), 1],
])('a plan of %s fits a comment, and begins by saying that it is cut', (_, text, count) => {
  const comment = commentOn(planOf(text, count))
  expect(Buffer.byteLength(comment)).toBeLessThanOrEqual(limits.commentBytes)
  expect(comment.split('\n')[2]).toMatch(/cut short under: Gains/)
  const gains = comment.split('###')[1]
  const leftOut = Number(/and (\d+) more lines/.exec(gains)?.[1] ?? 0)
  expect(gains.match(/^- `/gm).length + leftOut).toBe(count + 1)
})

test('a flood of gains leaves room for warnings', () => {
  expect(commentOn(planOf('a', 3000))).toMatch(/### Warnings\n\n- ` xa `/)
})

test('a comment shows a change of manager, and no other bookkeeping', () => {
  const plan = planOf('x')
  plan.changes[0].diff = [
    { field: 'claim.since', after: 7 },
    { field: 'manager', after: 'api' },
    { field: 'manager', before: 'helm', after: 'api' },
  ]
  expect(planMarkdown(plan).filter((line) => line.startsWith('  - '))).toEqual([
    expect.stringContaining('helm'),
  ])
})
