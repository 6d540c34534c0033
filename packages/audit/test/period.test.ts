import { kinds, World } from '@toolplane/model'
import { range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { worldWithDefaults, write } from '../../model/test/write.ts'
import { accessDuring } from '../src/period.ts'

const document = (kind, name, spec, metadata = {}) => ({
  value: { apiVersion: kinds[kind].apiVersion, kind, metadata: { name, namespace: 'a', ...metadata }, spec },
})
const subjects = range(100, 300).map((index) => `user:${index}`)
const grant = (name, tools, labels?) =>
  document('ToolGrant', name, { route: 'docs', subjects, tools }, { labels })

test('a period has every stretch once, through changes of labels and a change that is undone', () => {
  const world = worldWithDefaults()
  write(world, [
    document('ToolGateway', 'default', {}, { namespace: 'tool-gateway' }),
    document('ToolRoute', 'docs', { upstream: { external: { url: 'https://docs.example.com/mcp' } } }),
    grant('g', ['get']),
  ])
  const later = new World(world)
  const edits = [
    grant('g', ['get'], { n: '1' }),
    grant('g', ['put']),
    grant('g', ['get']),
    grant('h', ['get']),
  ]
  const steps = edits.map((edit, index) => ({
    ...write(later, [edit]),
    revision: later.revision,
    time: index + 1,
  }))
  const spans = [
    ...accessDuring(
      { objects: world.objects.everything(), steps, moves: [], from: 0, to: 9 },
      ['a/docs'],
      () => true,
    ),
  ].flat()
  expect(
    spans.map(({ subject, tool, from, until, via }) => [
      subject,
      tool,
      Date.parse(from),
      Date.parse(until),
      via.length,
    ]),
  ).toEqual(
    subjects.flatMap((subject) => [
      [subject, 'get', 0, 2, 1],
      [subject, 'get', 3, 9, 2],
      [subject, 'put', 2, 3, 1],
    ]),
  )
})
