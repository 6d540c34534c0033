import { limits, shortHash } from '@toolplane/model'
import { withTimeout } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import pLimit, { type LimitFunction } from 'p-limit'
import { type Mailbox, streamAddress } from '../mailbox.ts'
import { type Fields, itemsOf, json } from '../protocol/json-text.ts'
import { messageText } from '../protocol/messages.ts'
import { Failure, MemberError, noAnswer } from './failure.ts'
import { linkToolDefinition } from './link-tool.ts'
import type { Link, Member } from './member.ts'
import type { Negotiator } from './negotiate.ts'
import type { Pace } from './pace.ts'

/** Each list by the field of its result, with its method and the capability that announces it. */
export const lists = {
  tools: { method: 'tools/list', capability: 'tools' },
  prompts: { method: 'prompts/list', capability: 'prompts' },
  resources: { method: 'resources/list', capability: 'resources' },
  resourceTemplates: { method: 'resources/templates/list', capability: 'resources' },
} as const

export type ListName = keyof typeof lists

/** Each item as JSON text. */
type Listed = Partial<Record<ListName, string[]>>

type Fetch = () => Promise<Listed>

/** Hears of each list of a group as it arrives. */
type OnList = (name: ListName, items: string[]) => void

interface Entry {
  stamp: string
  /** It was fetched while a change was spreading, and holds only until that moves on. */
  during?: symbol
  listed?: Listed
  freshUntil: number
  /** Ends with the fetch or at the deadline, whichever comes first. */
  waiting?: Promise<void>
  /** The clients that were answered without it. */
  behind: Set<string>
}

interface Wanted {
  /** It must change with whatever could take an item from the caller. An entry with another is not used. */
  stamp: string
  spreading?: symbol
  leastWaitMs: number
  pace: Pace
  /** The client is told of what comes later, so a slow route is not waited for. */
  mayLag: boolean
  /** Whose miss it is to the pace, if the list is late. */
  subject?: string
}

const freshMs = 60_000
const retryMs = 5000

/** Clients ask for these together, so one session fetches them together. */
const groupOf = (name: ListName): ListName[] =>
  name === 'tools' ? ['tools'] : ['prompts', 'resources', 'resourceTemplates']

const keyOf = ({ caller, serverId }: Member, name: ListName) =>
  shortHash(json([caller.viewer, serverId, groupOf(name)[0]]))

export const listChanged = (capability: string): string =>
  messageText({ method: `notifications/${capability}/list_changed` })

async function pages(member: Member, link: Link, name: ListName, signal: AbortSignal): Promise<string[]> {
  let [items, bytes] = [[] as string[], 0]
  for (let page = 0, params: Fields = {}; page < limits.probePages; page++) {
    const { result } = await member.ask(link, lists[name].method, params, signal)
    bytes += result[name]?.length ?? 0
    if (bytes > limits.memberListBytes) break
    items = items.concat(itemsOf(result[name]))
    if (!result.nextCursor?.startsWith('"')) break
    params = { cursor: result.nextCursor }
  }
  return items
}

/** What routes list to a caller, kept for that caller alone. No one waits past the deadline: a late list is announced. */
export class Listings {
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: limits.cachedListBytes,
    ttl: 30 * 60_000,
    sizeCalculation: ({ listed = {} }) =>
      Object.values(listed)
        .flat()
        .reduce((sum, item) => sum + item.length, 1000),
  })
  readonly #queues = new LRUCache<string, LimitFunction>({ max: limits.toolsetSessions })

  constructor(
    private readonly negotiator: Negotiator,
    private readonly mailbox: Mailbox,
    private readonly deadlineMs: number,
  ) {}

  async cached(member: Member, name: ListName, wanted: Wanted): Promise<string[]> {
    const { stamp, spreading, pace, mayLag } = wanted
    const key = keyOf(member, name)
    const known = this.#entries.get(key)
    const holds = known?.stamp === stamp && (!known.during || known.during === spreading)
    const entry: Entry = holds ? known : { stamp, freshUntil: 0, behind: new Set() }
    if (!entry.waiting && Date.now() >= entry.freshUntil) {
      entry.during = spreading
      this.#refresh(member, name, key, entry, wanted)
    }
    if (!entry.listed && !(mayLag && pace.isSlow)) await entry.waiting
    if (entry.waiting) entry.behind.add(member.client.key)
    return entry.listed?.[name] ?? []
  }

  /** The gateway decides on this very list. */
  async uncached(member: Member, name: ListName): Promise<string[]> {
    const waitMs = Math.max(this.deadlineMs, limits.unleasedListSeconds * 1000)
    const listed = await withTimeout(() => this.#queue(member, [name]), waitMs).catch((): Listed => ({}))
    return listed[name] ?? []
  }

  /** Says whether the caller had been given that list. */
  forget(member: Member, name: ListName): boolean {
    return this.#entries.delete(keyOf(member, name))
  }

  #refresh(member: Member, name: ListName, key: string, entry: Entry, wanted: Wanted): void {
    const waitMs = Math.max(this.deadlineMs, wanted.leastWaitMs)
    const show = (listed: Listed) => {
      const changed = groupOf(name).filter(
        (each) => String(listed[each] ?? []) !== String(entry.listed?.[each] ?? []),
      )
      entry.listed = listed
      for (const capability of new Set(changed.map((each) => lists[each].capability)))
        for (const client of entry.behind)
          this.mailbox.announce(streamAddress(client), listChanged(capability))
    }
    const settle = (listed: Listed, forMs: number) => {
      show(listed)
      Object.assign(entry, { freshUntil: Date.now() + forMs, waiting: undefined, behind: new Set() })
      // A copy, so that the cache weighs it anew.
      if (this.#entries.peek(key) === entry) this.#entries.set(key, { ...entry })
    }
    // Past the deadline each list counts by itself, so that one that hangs does not hide the others.
    let late = false
    const arrived: Listed = {}
    const soFar = () => ({ ...entry.listed, ...arrived })
    const onList: OnList = (each, items) => {
      arrived[each] = items
      if (late) show(soFar())
    }
    // Time in the caller's own queue is not the route's fault.
    const timed = (fetch: Fetch) => wanted.pace.time(wanted.subject, waitMs, fetch)
    const fetching = this.#queue(member, groupOf(name), timed, onList).then(
      (listed) => settle(listed, freshMs),
      (error) => settle(error instanceof Failure && error.reason ? {} : soFar(), retryMs),
    )
    entry.waiting = withTimeout(() => fetching, waitMs).catch(() => {
      late = true
      show(soFar())
    })
    this.#entries.set(key, entry)
  }

  /** A caller with thousands of routes does not open them all at once. What waits too long is given up. */
  async #queue(
    member: Member,
    names: ListName[],
    run = (fetch: Fetch) => fetch(),
    onList?: OnList,
  ): Promise<Listed> {
    const { owner } = member.caller
    const limit = this.#queues.get(owner) ?? pLimit(limits.memberListsAtOnce)
    this.#queues.set(owner, limit)
    if (limit.pendingCount >= limits.memberListsWaiting) throw noAnswer(member.serverId)
    const signal = AbortSignal.timeout(limits.memberSetUpSeconds * 1000)
    return limit(run, () => this.#fetch(member, names, signal, onList)).catch((error) => {
      if (!(error instanceof Failure && error.reason === 'account_not_linked')) throw error
      return names.includes('tools') ? { tools: [linkToolDefinition(member.serverId)] } : {}
    })
  }

  /** In a session of its own, since a client's opens only with its first call. */
  async #fetch(member: Member, names: ListName[], signal: AbortSignal, onList?: OnList): Promise<Listed> {
    signal.throwIfAborted()
    const { link, capabilities } = await this.negotiator.open(member, false)
    const offered = names.filter((name) => !capabilities || capabilities[lists[name].capability])
    const list = (name: ListName) =>
      pages(member, link, name, signal).catch((error) => {
        // A server need not have every list that its capabilities suggest.
        if (error instanceof MemberError || (error instanceof Failure && error.isRejection)) return []
        throw error
      })
    const asked = offered.map(async (name) => {
      const items = await list(name)
      onList?.(name, items)
      return [name, items]
    })
    await Promise.allSettled(asked)
    void member.close(link)
    return Object.fromEntries(await Promise.all(asked))
  }
}
