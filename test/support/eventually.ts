import { vi } from 'vitest'

/** Tries until `check` neither throws nor gives `false`, and gives its result. */
export const eventually = <Result>(
  check: () => Result | Promise<Result>,
  timeout = 30_000,
): Promise<Result> =>
  vi.waitFor(
    async () => {
      const result = await check()
      if (result === false) throw new Error(`still false: ${check}`)
      return result
    },
    { timeout, interval: 20 },
  )
