import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  type ClusterStatus,
  type StatusEvent,
  statusChannel,
  statusRestartChannel,
  toStatusEvent,
} from '@toolplane/events/status'
import { describeRef, type Effect, type Kind, type Stored } from '@toolplane/model'
import { startWorker } from '@toolplane/service-kit'
import { chunk } from 'es-toolkit'
import type { Context } from '../context.ts'
import { clusterStatusOf } from './cluster-status.ts'
import { isFromCluster } from './endpoint.ts'

// With the longest messages, this many fit a NATS message.
const objectsPerEvent = 50
// Any report may change any status, so each pass looks at them all, and then rests for this multiple of its time.
const restFactor = 4

interface Run {
  id: string
  sequence: number
  told: Map<string, { text: string; ref: StatusEvent['data']['gone'][number] }>
}

/** Tells the status writer how each cluster object stands. An empty event now and then lets it notice a loss. */
export function publishStatus(context: Context): { stop(): Promise<void> } {
  const { bus, follower, rollout, log } = context
  const objects = new Map<string, Stored<Kind>>()
  let run: Run | undefined

  function follow({ changes }: Effect): void {
    for (const change of changes) {
      if (isFromCluster(change.after)) objects.set(describeRef(change), change.after)
      else objects.delete(describeRef(change))
    }
  }

  function publishChanges(current: Run): void {
    const statuses: ClusterStatus[] = []
    for (const [id, object] of objects) {
      const status = clusterStatusOf(follower.world, rollout, object)
      const text = JSON.stringify(status)
      if (!status || current.told.get(id)?.text === text) continue
      current.told.set(id, {
        text,
        ref: { kind: status.kind, namespace: status.namespace, name: status.name },
      })
      statuses.push(status)
    }
    const gone = [...current.told].flatMap(([id, { ref }]) =>
      !objects.has(id) && current.told.delete(id) ? ref : [],
    )
    const parts = [
      ...chunk(gone, objectsPerEvent).map((part) => ({ gone: part })),
      ...chunk(statuses, objectsPerEvent).map((part) => ({ statuses: part })),
    ]
    for (const [index, part] of (parts.length > 0 ? parts : [{}]).entries()) {
      const place = { run: current.id, sequence: current.sequence++, complete: index >= parts.length - 1 }
      bus.publish(statusChannel, toStatusEvent({ ...place, statuses: [], gone: [], ...part }))
    }
  }

  const worker = startWorker({ task: 'publish status', log, everyMs: 5000 }, async () => {
    const started = performance.now()
    run ??= { id: randomUUID(), sequence: 0, told: new Map() }
    publishChanges(run)
    await sleep((performance.now() - started) * restFactor)
  })
  const wake = () => {
    if (objects.size > 0 || run?.told.size) worker.wake()
  }

  follow(follower.world.asOneEffect())
  rollout.events.on('change', wake)
  const stops = [
    () => rollout.events.off('change', wake),
    context.onRevision((effect) => {
      follow(effect)
      wake()
    }),
    bus.subscribe(statusRestartChannel, () => {
      run = undefined
      worker.wake()
    }),
  ]
  return {
    stop() {
      for (const stop of stops) stop()
      return worker.stop()
    },
  }
}
