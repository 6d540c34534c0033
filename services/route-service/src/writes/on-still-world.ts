import type { Steps, World } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import pLimit from 'p-limit'

// Work that is over this soon costs less without a pause than on a copy.
const shortWorkMs = 30

// A copy takes as much memory as the world's indexes.
const oneCopy = pLimit(1)

/** Gives nothing if the world moves in a pause. */
function* whileStill<Result>(world: World, steps: Steps<Result>, firstPauseMs: number) {
  const { version } = world.objects
  const pausesFrom = performance.now() + firstPauseMs
  for (;;) {
    const step = steps.next()
    if (step.done) return step
    if (performance.now() >= pausesFrom) yield
    if (world.objects.version !== version) return undefined
  }
}

/**
 * Runs long work on one revision, with pauses for other requests. If another arrives in a pause, it starts again.
 * The third time it is given a copy of the world, so that no stream of writes can keep it from ending.
 */
export async function onStillWorld<Result>(
  world: World,
  start: (still: World) => Steps<Result>,
): Promise<Result> {
  for (const firstPauseMs of [0, shortWorkMs]) {
    const ended = await inSteps(whileStill(world, start(world), firstPauseMs))
    if (ended) return ended.value
  }
  return oneCopy(async () => inSteps(start(await inSteps(world.copy()))))
}
