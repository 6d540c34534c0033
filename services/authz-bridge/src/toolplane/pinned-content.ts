import { hash } from 'node:crypto'
import type { Checker } from '@toolplane/fga/checker'
import {
  authzMetadataKey,
  type McpResponse,
  type McpResponseResult,
  type Struct,
} from '@toolplane/gateway-protocol'
import {
  type Definition,
  limits,
  mcpObject,
  type Pins,
  pinnedTuple,
  readContent,
  readInstructions,
} from '@toolplane/model'
import { attempt, omit, pick } from 'es-toolkit'
import { Deadline } from '../decision/deadline.ts'
import type { StoreFinder } from '../decision/store-finder.ts'
import { protocolFields } from '../request/tool-list.ts'
import type { Lease } from './lease.ts'
import type { Question } from './question.ts'
import type { ReportSighting } from './sightings.ts'

type Route = Pick<Question, 'server' | 'fingerprint'>

/** The requests whose results hold a server's instructions. */
export const greetings = ['initialize', 'server/discover']

export const carryRoute = ({ server, fingerprint }: Route): Struct => ({ server, fingerprint })

/** Gives those that are approved, and tells the catalog if any is not. */
function approvedAmong(
  report: ReportSighting,
  { server, fingerprint }: Route,
  kind: 'prompt' | 'instructions',
  listed: Definition[],
  pins: ReadonlyMap<string, string>,
): Definition[] {
  const approved = listed.filter(({ name, digest }) => digest && digest === pins.get(name))
  if (approved.length < listed.length) {
    const names = listed.map(({ name }) => name)
    const id = hash('sha256', JSON.stringify([listed.map(({ name, digest }) => digest ?? name), [...pins]]))
    void report({ server, fingerprint }, { kind, id, names, definitions: () => listed }, undefined)
  }
  return approved
}

/** The result of `prompts/list` with only approved prompts, and no text that a digest does not cover. It throws on what is no such list. */
export function pinnedPrompts(
  report: ReportSighting,
  route: Route,
  result: Buffer,
  pins: ReadonlyMap<string, string>,
): Buffer {
  if (result.length > limits.probeBytes) throw new RangeError(`The list is over ${limits.probeBytes} bytes.`)
  const list = JSON.parse(result.toString())
  if (list.prompts.length > limits.itemsPerContentList)
    throw new RangeError(`The upstream lists over ${limits.itemsPerContentList} prompts.`)
  const listed = list.prompts.flatMap((item: unknown) => readContent('prompt', item) ?? [])
  const prompts = approvedAmong(report, route, 'prompt', listed, pins).map(({ json }) => JSON.parse(json))
  return Buffer.from(JSON.stringify({ ...pick(list, protocolFields), cacheScope: 'private', prompts }))
}

interface Options {
  lease: Pick<Lease, 'current'>
  checker: Checker
  stores: StoreFinder<{ storeId: string; modelId: string }>
  report: ReportSighting
  deadlineSeconds: number
}

/** A client connects all the same, but gets a pinned server's instructions only if they are known to be approved. */
export function instructionsScreen({ lease, checker, stores, report, deadlineSeconds }: Options) {
  async function isPinned(server: string): Promise<boolean> {
    const store = await stores.find()
    const [pinned] = store ? await checker.check(store, [pinnedTuple(server)], Date.now()) : []
    return pinned !== false
  }

  /** Nothing if the route is not pinned. */
  async function pinsOf(server: string | undefined): Promise<Pins | undefined> {
    if (server === undefined) return []
    const leased = lease.current()
    if (!leased)
      return (await new Deadline(deadlineSeconds).within(() => isPinned(server)).catch(() => true))
        ? []
        : undefined
    const route = leased.index.routes.get(mcpObject(server))?.indexed
    return route && !route.pins ? undefined : (route?.contentPins?.instructions ?? [])
  }

  return async ({ metadata, result }: McpResponse): Promise<McpResponseResult> => {
    // The proxy writes each result anew, so the key has this one spelling.
    if (!result.includes('"instructions"')) return { pass: true }
    const route: Route = Object(metadata[authzMetadataKey])
    const pins = await pinsOf(route.server)
    if (!pins) return { pass: true }
    const [, greeting] = attempt(() => result.length <= limits.probeBytes && JSON.parse(result.toString()))
    if (!greeting) return {}
    if (!greeting.instructions) return { pass: true }
    const listed = [readInstructions(greeting.instructions) ?? []].flat()
    return approvedAmong(report, route, 'instructions', listed, new Map(pins)).length > 0
      ? { pass: true }
      : { mutated: Buffer.from(JSON.stringify(omit(greeting, ['instructions']))) }
  }
}
