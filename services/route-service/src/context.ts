import { EventEmitter } from 'node:events'
import { Bus } from '@toolplane/events'
import type { Effect } from '@toolplane/model'
import type { Runtime } from '@toolplane/service-kit'
import { type Database, followWorld, openDatabase, type WorldFollower } from '@toolplane/store'
import { Rollout } from './rollout/rollout.ts'
import { watchRollout } from './rollout/watch-rollout.ts'
import type { RouteServiceSettings } from './settings.ts'
import { createWriter, type Writer } from './writes/writer.ts'

/** What the API and the background jobs share. */
export interface Context extends Runtime {
  settings: RouteServiceSettings
  database: Database
  bus: Bus
  follower: WorldFollower
  /** Calls back after each revision, whichever replica wrote it. Returns the way to stop. */
  onRevision(listener: (effect: Effect) => void): () => void
  writer: Writer
  /** The answers to large writes that are being worked out. Each revision meanwhile makes them start again. */
  largeAnswers: Set<Promise<unknown>>
  rollout: Rollout
  close(): Promise<void>
}

export async function openContext(settings: RouteServiceSettings, runtime: Runtime): Promise<Context> {
  const { log } = runtime
  const database = await openDatabase(settings)
  const bus = new Bus(settings, log)
  const revisions = new EventEmitter<{ revision: [Effect] }>().setMaxListeners(0)
  const follower = followWorld({ database, bus, log }, (_, effect, reloaded, traceparent) => {
    timeRevision(reloaded, traceparent)
    rollout.noteRevision(effect, reloaded)
    revisions.emit('revision', effect)
  })
  const rollout = new Rollout(bus, follower, settings.TOOLPLANE_WAIT_FOR_GATEWAYS, database.db)
  const timeRevision = watchRollout(rollout, follower.world, runtime)
  return {
    ...runtime,
    settings,
    database,
    bus,
    follower,
    rollout,
    writer: createWriter(database, follower),
    largeAnswers: new Set(),
    onRevision(listener) {
      revisions.on('revision', listener)
      return () => revisions.off('revision', listener)
    },
    async close() {
      rollout.close()
      await follower.stop()
      await Promise.all([bus.close(), database.close()])
    },
  }
}
