import type { Bus } from '@toolplane/events'
import {
  type ClusterStatus,
  type StatusEvent,
  statusChannel,
  statusRestartChannel,
} from '@toolplane/events/status'
import { describeRef } from '@toolplane/model'

const askEveryMs = 2000

/** The newest status of every cluster object, by `describeRef`, pieced together from status events. */
export class StatusFeed {
  readonly statuses = new Map<string, ClusterStatus>()
  /** Whether nothing has been missed, so that an object with no status is not Toolplane's. */
  complete = false
  readonly stop: () => void
  readonly #onChange: (id?: string) => void
  #expected?: { run: string; sequence: number }

  /** `onChange` gets no id when any object may be concerned. */
  constructor(bus: Bus, onChange: (id?: string) => void) {
    this.#onChange = onChange
    const askIfLost = () => {
      if (!this.#expected) bus.publish(statusRestartChannel, null)
    }
    const timer = setInterval(askIfLost, askEveryMs)
    const stops = [bus.subscribe(statusChannel, ({ data }) => this.#hear(data)), bus.onConnect(askIfLost)]
    this.stop = () => {
      clearInterval(timer)
      for (const stop of stops) stop()
    }
  }

  #hear({ run, sequence, complete, statuses, gone }: StatusEvent['data']): void {
    const follows = this.#expected?.run === run && this.#expected.sequence === sequence
    if (!follows) {
      this.complete = false
      this.#expected = undefined
      this.statuses.clear()
      if (sequence > 0) return
    }
    this.#expected = { run, sequence: sequence + 1 }
    for (const ref of gone) this.statuses.delete(describeRef(ref))
    for (const status of statuses) this.statuses.set(describeRef(status), status)
    if (complete && !this.complete) {
      this.complete = true
      this.#onChange()
    } else for (const ref of [...gone, ...statuses]) this.#onChange(describeRef(ref))
  }
}
