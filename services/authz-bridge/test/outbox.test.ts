import { range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { testLog } from '../../../test/support/log.ts'
import { startOutbox } from '../src/decision/outbox.ts'

test('items of any size and script arrive whole, counted and in order', async () => {
  const sizes = [...range(300).map((index) => index * 7), 124_999, 125_000, 1, 400_000, 0]
  const items = sizes.map((size) => '😀'.repeat(size))
  const batches = []
  const outbox = startOutbox({
    task: 'send',
    log: testLog,
    prepare: (batch) => async () => void batches.push({ ...batch, items: JSON.parse(`[${batch.items}]`) }),
  })
  for (const item of items) outbox.add(JSON.stringify(item))
  await outbox.stop()
  expect(batches.flatMap((batch) => batch.items)).toEqual(items)
  expect(batches.map(({ count }) => count)).toEqual(batches.map((batch) => batch.items.length))
})
