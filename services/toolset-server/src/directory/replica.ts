import type { Bus, ObjectsPush } from '@toolplane/events'
import { holdLease } from '@toolplane/events/hold-lease'
import { type Effect, World } from '@toolplane/model'
import { type Logger, replicaName, startWorker } from '@toolplane/service-kit'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { attempt } from 'es-toolkit'
import type { SavedFile } from '../saved-file.ts'

export interface ReplicaOptions {
  bus: Bus
  log: Logger
  verifiesAgents: boolean
  saved: SavedFile
  savedKey: SavedFile
  /** With no effect, the world is another one. */
  onChange(world: World, effect: Effect | undefined, settled: boolean): void
}

const saveEveryMs = 2000

function* serialise(world: World) {
  const lines: string[] = []
  for (const object of world.objects.everything()) yield lines.push(JSON.stringify(object))
  return `[${lines.join(',\n')}]`
}

/** This service's copy of the objects: the syncer's under a lease, and otherwise the last that it had. */
export async function followObjects({ saved, savedKey, onChange, ...options }: ReplicaOptions) {
  const text = await saved.read()
  const [, restored] = attempt(() => (text ? World.of(0, JSON.parse(text)) : undefined))
  if (restored) onChange(restored, undefined, true)
  let unsaved: World | undefined
  let sealingKey = await savedKey.read()

  const lease = holdLease<ObjectsPush, World>({
    ...options,
    holder: 'toolsets',
    bridge: replicaName(),
    begin() {
      const world = new World()
      let first = true
      return ({ revision, objects = [], settled = false, sealingKey: key }) => {
        if (key && key !== sealingKey) void savedKey.write(key)
        sealingKey = key ?? sealingKey
        const effect = world.apply(revision, objects)
        onChange(world, first ? undefined : effect, settled)
        if (objects.length > 0) unsaved = world
        first = false
        return world
      }
    },
  })

  async function save(): Promise<void> {
    const world = unsaved
    unsaved = undefined
    if (world) await saved.write(await inSteps(serialise(world)))
  }
  const saver = startWorker({ task: 'save the objects', log: options.log, everyMs: saveEveryMs }, save)

  return {
    leased: () => lease.current() !== undefined,
    sealingKey: () => sealingKey,
    async stop() {
      await Promise.all([lease.stop(), saver.stop().then(save)])
    },
  }
}
