import type { Environment } from '@toolplane/service-kit'

export interface Stoppable {
  stop(): Promise<void>
}

/** A service or program that can be stopped and started again at the same address. */
export class Part<Running extends Stoppable> {
  readonly name: string
  readonly #launch: (overrides: Environment) => Promise<Running>
  #running?: Running

  constructor(name: string, launch: (overrides: Environment) => Promise<Running>) {
    this.name = name
    this.#launch = launch
  }

  get isRunning(): boolean {
    return this.#running !== undefined
  }

  get running(): Running {
    if (!this.#running) throw new Error(`${this.name} is stopped`)
    return this.#running
  }

  /** Starts it, or restarts it. The settings given hold until the next start. */
  async start(overrides: Environment = {}): Promise<this> {
    await this.stop()
    this.#running = await this.#launch(overrides)
    return this
  }

  async stop(): Promise<void> {
    const running = this.#running
    this.#running = undefined
    await running?.stop()
  }
}
