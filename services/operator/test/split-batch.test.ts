import { limits } from '@toolplane/model'
import { range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { splitBatch } from '../src/route-service.ts'

test('a batch is split where it would list more subjects than one apply may', () => {
  const specJson = JSON.stringify({ members: range(limits.membersPerTeam).map((n) => `user:${n}`) })
  const fitting = limits.subjectsPerApply / limits.membersPerTeam
  const teams = range(fitting + 1).map((n) => ({ kind: 'Team', namespace: '', name: `t${n}`, specJson }))
  const objects = [...teams, { kind: 'ToolGateway', namespace: 'a', name: 'no-spec' }]
  const deleted = [{ kind: 'Block', namespace: '', name: 'gone' }]
  expect(splitBatch({ objects, deleted })).toEqual([
    { objects: objects.slice(0, fitting), deleted },
    { objects: objects.slice(fitting), deleted: [] },
  ])
})

test.each(['{"members":null}', '{"subjects":7}', 'null', '"text"', '[]'])(
  'a spec of %s is passed on',
  (specJson) => {
    const batch = { objects: [{ kind: 'ToolGrant', namespace: 'a', name: 'odd', specJson }], deleted: [] }
    expect(splitBatch(batch)).toEqual([batch])
  },
)
