import { isUtf8 } from 'node:buffer'
import type { IncomingMessage } from 'node:http'
import { finished } from 'node:stream/promises'
import { getHeapStatistics } from 'node:v8'
import { ManifestError, namesOf } from '@toolplane/manifests'
import {
  approvalsOf,
  defaultNamespace,
  describeRef,
  isKind,
  keyOf,
  kinds,
  limits,
  type Stored,
  subjectsOf,
  type World,
} from '@toolplane/model'
import { pacer } from '@toolplane/service-kit/in-steps'
import { mapValues } from 'es-toolkit'
import type { FastifyRequest } from 'fastify'
import type { Api } from './api.ts'
import { countParts } from './json-body.ts'
import { ApiProblem } from './problems.ts'
import type { Rights } from './rights.ts'

export const jsonLines = 'application/jsonl'

type Size = Record<'bytes' | 'values' | 'keys' | 'documents' | 'subjects', number>

const usual: Size = {
  bytes: limits.requestBytes,
  values: limits.valuesPerApply,
  keys: limits.keysPerApply,
  documents: limits.documentsPerApply,
  subjects: limits.subjectsPerApply,
}

const measures = Object.keys(usual) as (keyof Size)[]
const bodies = new WeakMap<FastifyRequest, { allowance: Size; used: Size }>()

/** How much an apply may hold. */
export const allowanceOf = (request: FastifyRequest): Size => bodies.get(request)?.allowance ?? usual

/** Whether it holds more bytes than any other form of request may. */
export const isOversize = (request: FastifyRequest): boolean =>
  (bodies.get(request)?.used.bytes ?? 0) > usual.bytes

/** A cluster admin may be filling an empty installation, so only the heap limits them. */
function startingAllowance(rights: Rights): Size {
  const shares = Math.floor(getHeapStatistics().heap_size_limit / limits.heapBytesPerApply)
  return mapValues(usual, (most) => most * (rights.can('admin') ? Math.max(shares, 1) : 1))
}

function tooLarge(rights: Rights, measure: keyof Size): ApiProblem {
  const remedy = rights.can('admin')
    ? "raise the route service's heap with NODE_OPTIONS=--max-old-space-size"
    : 'split it, or have a cluster admin apply it'
  const most = startingAllowance(rights)[measure]
  return new ApiProblem(
    413,
    'too-large',
    `one apply takes at most ${most} ${measure} besides those stored; ${remedy}`,
  )
}

function storedAs(world: World, rights: Rights, document: unknown): Stored | undefined {
  const { kind = '', namespace = defaultNamespace, name = '' } = namesOf(document)
  if (!isKind(kind)) return undefined
  const ref = { kind, namespace: kinds[kind].namespaced ? namespace : '', name }
  return rights.can('viewer', ref.namespace) ? world.objects.find(ref) : undefined
}

/** Subjects are counted later, as each document is checked. Blank lines count too, or there could be millions. */
const sizeOf = (line: Buffer): Size => ({
  bytes: line.length,
  ...countParts(line),
  documents: line.length > 0 ? 1 : 0,
  subjects: 0,
})

/** No less than the object takes in an export, which lists a route's approvals with its policy. */
function storedSize(world: World, stored: Stored): Size {
  const approved = stored.kind === 'RoutePolicy' ? approvalsOf(world, keyOf(stored)) : undefined
  return sizeOf(Buffer.from(JSON.stringify({ stored, approved })))
}

async function* linesOf(payload: IncomingMessage): AsyncGenerator<Buffer> {
  let parts: Buffer[] = []
  let held = 0
  try {
    for await (let chunk of payload.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n')) {
        yield Buffer.concat([...parts, chunk.subarray(0, end + 1)])
        ;[parts, held, chunk] = [[], 0, chunk.subarray(end + 1)]
      }
      parts.push(chunk)
      held += chunk.length
      if (held > limits.requestBytes)
        throw new ApiProblem(413, 'too-large', `a line holds at most ${limits.requestBytes} bytes`)
    }
    yield Buffer.concat(parts)
  } finally {
    // A client that is still sending would see a broken connection in place of the refusal.
    await finished(payload.resume()).catch(() => {})
  }
}

/**
 * Reads a document from each line. One that restates a stored object adds its own size to the allowance, up to that
 * object's in each measure, so whatever the sender can export fits in one apply.
 */
export function acceptJsonLines(api: Api, world: World): void {
  const parse = api.getDefaultJsonParser('error', 'error')
  const parsed = (request: FastifyRequest, line: Buffer) =>
    new Promise((resolve, reject) =>
      parse(request, line.toString(), (error, value) => (error ? reject(error) : resolve(value))),
    )

  api.addContentTypeParser(jsonLines, async (request: FastifyRequest, payload: IncomingMessage) => {
    if (!request.routeOptions.schema?.consumes?.includes(jsonLines))
      throw new ApiProblem(415, 'media-type', 'send application/yaml or application/json')
    const { rights } = request
    const allowance = startingAllowance(rights)
    const used = mapValues(usual, () => 0)
    // By name, since an object that is edited meanwhile would count again.
    const restated = new Set<string>()
    const documents: unknown[] = []
    let number = 0
    const pace = pacer()
    for await (const line of linesOf(payload)) {
      await pace()
      number++
      const isBlank = !line.toString().trim()
      const size = sizeOf(line)
      // Before it is parsed, which takes many times its size.
      const dense = measures.find((measure) => size[measure] > usual[measure])
      if (dense) throw new ApiProblem(413, 'too-large', `a line holds at most ${usual[dense]} ${dense}`)
      const refuse = (message: string) => {
        throw new ManifestError([{ document: documents.length + 1, line: number, message }])
      }
      if (!isUtf8(line)) refuse('is not UTF-8')
      if (!isBlank) documents.push(await parsed(request, line).catch(() => refuse('is not one JSON value')))
      const stored = isBlank ? undefined : storedAs(world, rights, documents.at(-1))
      if (stored && !restated.has(describeRef(stored))) {
        restated.add(describeRef(stored))
        const credit = storedSize(world, stored)
        for (const measure of measures) allowance[measure] += Math.min(size[measure], credit[measure])
        allowance.subjects += subjectsOf(stored).length
      }
      for (const measure of measures) {
        used[measure] += size[measure]
        if (used[measure] > allowance[measure]) throw tooLarge(rights, measure)
      }
    }
    bodies.set(request, { allowance, used })
    return documents
  })
}
