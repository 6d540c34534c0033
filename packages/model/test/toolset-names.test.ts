import fc from 'fast-check'
import { expect, test } from 'vitest'
import { readToolsetToolName, toolsetAt, toolsetToolName } from '../src/index.ts'

const text = (characters, maxLength) =>
  fc.string({ unit: fc.constantFrom(...characters), minLength: 1, maxLength })
const serverIds = fc.oneof(text('a._-', 4), text('ab._-', 90)).map((rest) => `a${rest}`)
const tools = fc.oneof(text('a_.', 4), text(['a', '_', '-', ' ', 'é', '😀', '/'], 90))

test('a name is the server id and the tool, where that can be read back', () => {
  expect(toolsetToolName('team-a.github', 'create_issue')).toBe('team-a_github__create_issue')
  expect(readToolsetToolName('team-a_github__a__b')).toEqual({ serverId: 'team-a.github', tool: 'a__b' })
})

test('a short form stays as it is, since clients remember approvals by name', () => {
  expect(toolsetToolName('my_server', 'read.file')).toMatchInlineSnapshot(
    `"my_server_read_file_j2sdo1sardd1310s"`,
  )
})

test('every name is one that clients take, and no two tools have the same', () => {
  const pairs = fc.sample(fc.tuple(serverIds, tools), { seed: 19, numRuns: 20_000 })
  const owners = new Map()
  for (const [serverId, tool] of pairs) {
    const name = toolsetToolName(serverId, tool)
    expect(name).toMatch(/^[A-Za-z0-9][\w-]{0,63}$/)
    expect(owners.get(name) ?? [serverId, tool]).toEqual([serverId, tool])
    expect(readToolsetToolName(name)).toEqual(name.includes('__') ? { serverId, tool } : undefined)
    owners.set(name, [serverId, tool])
  }
})

test.each([
  ['/mcp', 'edge/gateway'],
  ['/mcp/', 'edge/gateway'],
  ['/_toolsets/a/b/mcp', 'a/b'],
  ['/mcp/docs', undefined],
  ['/other/a/b/mcp', undefined],
  ['/_toolsets/a/b/mcp/more', undefined],
])('%s is the Toolset %s', (path, key) => expect(toolsetAt(path, 'edge/gateway')).toBe(key))
