import { World } from '@toolplane/model'
import { onStillWorld } from '@toolplane/route-service/writes/on-still-world'
import { expect, onTestFinished, test } from 'vitest'

const ref = { kind: 'Team', namespace: '', name: 'crew' } as const

test('under a stream of writes, long work goes on pausing, and ends on one revision', async () => {
  const world = new World()
  function write() {
    const revision = world.revision + 1
    world.apply(revision, [{ ...ref, after: { ...ref, revision, spec: { members: [] } } }])
  }
  write()
  const writes = setInterval(write)
  onTestFinished(() => clearInterval(writes))

  const { from, seen } = await onStillWorld(world, function* (still) {
    const from = still.revision
    const seen = new Set()
    // Work that no longer paused would never see the writes that it waits for.
    for (let step = 0; world.revision < from + 5; step++) {
      if (step > 1e8) throw new Error('no write had a turn')
      seen.add(still.objects.find(ref).revision)
      yield
    }
    return { from, seen }
  })
  expect([...seen]).toEqual([from])
})
