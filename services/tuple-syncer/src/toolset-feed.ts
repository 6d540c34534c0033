import type { ObjectsPush, SyncReport } from '@toolplane/events'
import { installationRegister, registerTuple } from '@toolplane/fga/registers'
import { sessionKeyOf, toolsetServers } from '@toolplane/gateway-protocol'
import {
  type Change,
  describeRef,
  type Effect,
  mapTexts,
  maskText,
  type ObjectRef,
  refOf,
  type Stored,
  traitsOf,
  type World,
} from '@toolplane/model'
import type { Leading } from '@toolplane/store'
import { Bridges } from './bridges.ts'

const bearsOnCalls = ({ kind }: ObjectRef) => traitsOf(kind).gives !== 'role' && kind !== 'AccessRequest'

/** Pods' environments and keys in URLs may be secret, and no list depends on them. */
function shared({ labels, annotations, source, ...object }: Stored): Stored {
  const { env, envFrom, args, command, ...spec } = { ...object.spec } as Record<string, unknown>
  return mapTexts({ ...object, spec: object.spec && spec }, maskText) as Stored
}

/** Keeps each toolset-server's copy of the objects, under a lease as a bridge's index is. */
export class ToolsetFeed {
  readonly #world: World
  readonly #servers: Bridges<ObjectsPush>
  #changed = new Map<string, ObjectRef>()
  #told = { revision: 0, settled: false }

  constructor(context: Leading & { world: World; installation: string }) {
    this.#world = context.world
    // As a bridge reads it from OpenFGA.
    const secret = registerTuple(installationRegister, context.installation).user
    this.#servers = new Bridges('toolsets', context, () => ({
      ...this.#told,
      // The world may be ahead of the tuples.
      settled: this.#told.settled && this.#changed.size === 0,
      sealingKey: sessionKeyOf(secret, toolsetServers),
      objects: this.#present(this.#world.objects.everything().filter(bearsOnCalls)),
    }))
  }

  report = (): SyncReport['bridges'] => this.#servers.report()

  note({ changes }: Pick<Effect, 'changes'>): void {
    for (const change of changes.filter(bearsOnCalls)) this.#changed.set(describeRef(change), change)
  }

  /** Resolves when no server can list from anything older. */
  async tell(revision: number, settled: boolean): Promise<void> {
    if (revision === this.#told.revision && settled === this.#told.settled && this.#changed.size === 0) return
    const changed = [...this.#changed.values()]
    this.#changed = new Map()
    this.#told = { revision, settled }
    await this.#servers.push({ ...this.#told, objects: this.#present(changed) })
  }

  /** For changes that go ahead of earlier ones. The next `tell` has them again. */
  tellEarly(changes: Change[]): Promise<void> {
    this.note({ changes })
    const objects = changes.map(({ after, ...ref }) => ({ ...refOf(ref), after: after && shared(after) }))
    return this.#servers.push({ revision: this.#told.revision, settled: false, objects })
  }

  /** It takes nothing away, so no one waits for it. */
  settle(): void {
    this.#told = { ...this.#told, settled: true }
    void this.#servers.push(this.#told)
  }

  close = (): Promise<void> => this.#servers.close(this.#told.revision)

  #present(refs: ObjectRef[]): ObjectsPush['objects'] {
    return refs.map((ref) => {
      const object = this.#world.objects.find(ref)
      return { ...refOf(ref), after: object && shared(object) }
    })
  }
}
