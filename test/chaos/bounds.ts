const boundsMs = { convergence: 10_000, 'takeover after SIGKILL': 5000, 'takeover after SIGTERM': 1000 }

export interface Timing {
  bound: keyof typeof boundsMs
  /** The round, or the service. */
  of: string
  ms: number
}

export const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`

/** For the long run alone, which has the machine to itself. */
export const missedBounds = (timings: Timing[]): string[] =>
  timings
    .filter(({ bound, ms }) => ms > boundsMs[bound])
    .map(({ bound, of, ms }) => `${of}: ${bound} took ${seconds(ms)}, over ${seconds(boundsMs[bound])}`)
