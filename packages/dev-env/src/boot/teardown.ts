import { DevError } from '../dev-error.ts'

/** Undoes a start, whole or partial, last step first. */
export class Teardown {
  readonly #steps: (() => unknown)[] = []
  #done?: Promise<void>

  add(step: () => unknown): void {
    this.#steps.push(step)
  }

  keep<Running extends { stop(): unknown }>(running: Running): Running {
    this.add(() => running.stop())
    return running
  }

  /** Runs every step even if some fail, and only once. */
  readonly stop = (): Promise<void> => {
    this.#done ??= this.#run()
    return this.#done
  }

  /** Runs `start`, and undoes what it did if it fails. */
  async guard<Result>(start: () => Promise<Result>): Promise<Result> {
    try {
      return await start()
    } catch (error) {
      await this.stop().catch(() => {})
      throw error
    }
  }

  async #run(): Promise<void> {
    const failures: unknown[] = []
    for (const step of this.#steps.toReversed()) {
      try {
        await step()
      } catch (error) {
        failures.push(error)
      }
    }
    if (failures.length > 0) throw new AggregateError(failures, `could not stop cleanly: ${failures[0]}`)
  }
}

/** Like `Promise.all`, but a failure waits for the others, so that nothing starts after its teardown. */
export async function allSettled<Starts extends readonly unknown[] | []>(starts: Starts) {
  const failures = (await Promise.allSettled(starts)).flatMap((result) =>
    result.status === 'rejected' ? [result.reason] : [],
  )
  // Told one at a time, each remedy would cost the user another start.
  if (failures.length > 1 && failures.every((failure) => failure instanceof DevError))
    throw new DevError([...new Set(failures.map(({ message }) => message))].join('\n'))
  return Promise.all(starts)
}
