import { blockTuple, World } from '@toolplane/model'
import { expect, test } from 'vitest'
import { EarlyBlocks } from '../src/early-blocks.ts'
import { WantedState } from '../src/wanted-state.ts'

test('a Block that went ahead stays in the index until a pass that knows of it says otherwise', () => {
  const wanted = new WantedState(new World())
  const platform = (...blocked) => new Map([['platform:toolplane', { blocked }]])
  const early = [blockTuple('user:eve')]
  wanted.publish(platform('user:old'))
  expect(wanted.publish(new Map(), early).blocked).toEqual(['user:old', 'user:eve'])
  expect(wanted.publish(platform(), early).blocked).toEqual(['user:eve'])
  expect(wanted.publish(platform()).blocked).toEqual([])
})

test('only a revision that does nothing but block goes ahead, and not once another may have lifted it', () => {
  const block = (...subjects) => ({ kind: 'Block', spec: { subjects } })
  const change = (before, after) => ({ kind: 'Block', before, after })
  const blocks = new EarlyBlocks()
  blocks.note(1, [change(undefined, block('user:a'))])
  blocks.note(2, [change(block('user:a'), block('user:b'))])
  blocks.note(3, [change(undefined, block('user:c')), { kind: 'Team' }])
  blocks.note(4, [change(block('user:b'), block('user:b', 'user:d'))])
  blocks.note(5, [{ kind: 'Team' }])
  expect(blocks.take().map(({ revision }) => revision)).toEqual([4])
  blocks.note(6, [change(block('user:b', 'user:d'), undefined)])
  expect([blocks.take(), blocks.aheadOf(3).length, blocks.aheadOf(4)]).toEqual([[], 1, []])
})
