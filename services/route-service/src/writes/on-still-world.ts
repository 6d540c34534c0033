import { atOnce, type Steps, type World } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'

// The next attempt does not pause, or a stream of writes could keep it from ending.
const pausingAttempts = 3

class WorldMoved extends Error {}

/** Runs long work on one revision, with pauses for other requests. If another arrives in a pause, it starts again. */
export async function onStillWorld<Result>(world: World, start: () => Steps<Result>): Promise<Result> {
  for (let attempt = 0; attempt < pausingAttempts; attempt++) {
    const { version } = world.objects
    function* whileStill(steps: Steps<Result>): Steps<Result> {
      for (let step = steps.next(); ; step = steps.next()) {
        if (step.done) return step.value
        yield
        if (world.objects.version !== version) throw new WorldMoved()
      }
    }
    try {
      return await inSteps(whileStill(start()))
    } catch (error) {
      if (!(error instanceof WorldMoved)) throw error
    }
  }
  return atOnce(start())
}
