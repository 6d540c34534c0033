/** Times are `Date.now()`, which every process of a run shares. */
export interface Call {
  user: string
  route: string
  tool: string
  /** It went through the gateway's Toolset. */
  toolset?: boolean
  start: number
  end?: number
  /** Zero when no answer came. */
  status?: number
  answer?: string
  reached?: { at: number; path: string }
}

/** Of the gateway's Toolset. */
export interface List {
  user: string
  start: number
  end: number
  /** Absent when it failed. */
  listed?: { route: string; tool: string }[]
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

export interface Violation {
  promise: number
  what: string
  evidence: unknown
}

/** Tuples changed behind the syncer's back. `until` is when a scan that began after that was seen to be over. */
export interface Meddling {
  /** Absent when the whole store went. */
  route?: string
  from: number
  done?: number
  until?: number
}

export const excuses =
  (route: string, start: number, end: number) =>
  ({ route: meddled = route, from, until = Infinity }: Meddling) =>
    meddled === route && from <= end && start <= until

export interface ReadyStatus {
  route: string
  revision: number
  at: number
  /** What OpenFGA held on the route just afterwards, if it answered. */
  stored?: { tuples: string[]; from: number; until: number }
}

/** All that the clients saw. */
export const newRecord = () => ({
  calls: [] as Call[],
  lists: [] as List[],
  ownAccountCalls: 0,
  writes: [] as Write[],
  enforced: [] as { revision: number; at: number }[],
  ready: [] as ReadyStatus[],
  /** When a proxy was first given each upstream path. */
  offered: new Map<string, number>(),
  strays: [] as Meddling[],
  erasures: [] as Meddling[],
  /** Times when no steady call may fail: by promise 7 if the control plane had faults, and by 4 if nothing had. */
  calm: [] as { promise: 4 | 7; from: number; until: number }[],
  /** Times when the canary was held up. */
  stalls: [] as { from: number; until: number }[],
  /** Tokens where none belongs. No upstream of a run is trusted with one. */
  leaks: [] as { what: string; where: string }[],
  faults: [] as { kind: string; target: string; at: number }[],
  crashes: [] as string[],
})

export type RunRecord = ReturnType<typeof newRecord>

export const holdsToken = (text: string) => /eyJ[\w-]+\.eyJ/.test(text)
