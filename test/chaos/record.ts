/** Times are `Date.now()`, which every process of a run shares. */
export interface Call {
  user: string
  route: string
  tool: string
  start: number
  end?: number
  /** Zero when no answer came. */
  status?: number
  answer?: string
  reached?: { at: number; path: string }
}

export interface Write {
  /** Unique, so that the write can be found in history even if its answer was lost. */
  reason: string
  manifests: { kind: string; metadata: { name: string }; spec?: object }[]
  start: number
  end?: number
  /** Set when the API said that it is stored. */
  revision?: number
}

/** All that the clients saw. */
export const newRecord = () => ({
  calls: [] as Call[],
  writes: [] as Write[],
  enforced: [] as { revision: number; at: number }[],
  ready: [] as { route: string; revision: number; at: number }[],
  /** When a proxy was first given each upstream path. */
  offered: new Map<string, number>(),
  /** Tuples added behind the syncer's back. `until` is when a scan that began after that was seen to be over. */
  strays: [] as { route: string; from: number; written?: number; until?: number }[],
  /** Times in which only the control plane had faults, or nothing had. */
  calm: [] as { from: number; until: number }[],
  faults: [] as { kind: string; target: string; at: number }[],
  crashes: [] as string[],
})

export type RunRecord = ReturnType<typeof newRecord>
