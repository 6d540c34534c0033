import { randomUUID } from 'node:crypto'
import { FgaApiValidationError, type OpenFgaApi, WriteRequestWritesOnDuplicate } from '@openfga/sdk'
import type { Tuple, TupleKey } from '@toolplane/model'
import { chunk } from 'es-toolkit'
import { barrierRegister, registerObject, registerTuple } from './registers.ts'
import type { StoreRef } from './settings.ts'
import { readObject, toWire } from './store-client.ts'

export interface TupleEdit {
  action: 'write' | 'delete'
  tuple: Tuple
}

const lanes = ['lane-0', 'lane-1', 'lane-2', 'lane-3']
const registers = [...lanes, barrierRegister]

// A Write holds 100 tuples. Moving the lane and the barrier on takes two each.
const editsPerWrite = 96

/** As many edits as all lanes take at once. */
export const editsPerRound = lanes.length * editsPerWrite

/** OpenFGA will never take these tuples, as opposed to failing this once. */
export const isRejection = (error: unknown): error is FgaApiValidationError =>
  error instanceof FgaApiValidationError && ['validation_error', 'invalid_tuple'].includes(error.apiErrorCode)

/**
 * OpenFGA has no fencing token, so each Write also replaces its lane's register, and fails if that has
 * moved. Opening a writer moves them all: no Write of an earlier one, paused or timed out, can land after.
 */
export class FencedWriter {
  readonly #api: OpenFgaApi
  readonly #store: StoreRef
  readonly #held = new Map<string, TupleKey[]>()
  #removedSinceBarrier = true

  private constructor(api: OpenFgaApi, store: StoreRef) {
    this.#api = api
    this.#store = store
  }

  static async open(api: OpenFgaApi, store: StoreRef): Promise<FencedWriter> {
    const writer = new FencedWriter(api, store)
    await Promise.all(
      registers.map(async (name) =>
        writer.#held.set(name, await readObject(api, store.storeId, registerObject(name))),
      ),
    )
    await writer.#send(registers, [])
    return writer
  }

  /** Whether the registers are as this writer left them. They are not once the store has been emptied. */
  async intact(): Promise<boolean> {
    const [held] = this.#held.get(barrierRegister) ?? []
    const found = await readObject(this.#api, this.#store.storeId, registerObject(barrierRegister))
    return found.some(({ user }) => user === held?.user)
  }

  /** For edits that take access away. `landed` hears of each Write that succeeds. */
  async narrow(edits: TupleEdit[], landed: (edits: TupleEdit[]) => void): Promise<void> {
    if (edits.length > 0) this.#removedSinceBarrier = true
    await this.#sendAll(chunk(edits, editsPerWrite), landed)
  }

  /** For edits that give access. None is visible before the barrier has moved. */
  async widen(edits: TupleEdit[], landed: (edits: TupleEdit[]) => void): Promise<void> {
    const batches = chunk(edits, editsPerWrite)
    const first = this.#removedSinceBarrier ? batches.shift() : undefined
    if (first) {
      await this.#send(['lane-0', barrierRegister], first)
      this.#removedSinceBarrier = false
      landed(first)
    }
    await this.#sendAll(batches, landed)
  }

  /** Every lane has stopped by the time this throws. */
  async #sendAll(batches: TupleEdit[][], landed: (edits: TupleEdit[]) => void): Promise<void> {
    const remaining = batches.values()
    const failures: unknown[] = []
    const drive = async (lane: string) => {
      for (const batch of remaining) {
        if (failures.length > 0) return
        await this.#send([lane], batch)
        landed(batch)
      }
    }
    await Promise.all(lanes.map((lane) => drive(lane).catch((error) => failures.push(error))))
    if (failures.length > 0) throw failures.find((error) => !isRejection(error)) ?? failures[0]
  }

  async #send(moved: string[], edits: TupleEdit[]): Promise<void> {
    const next = new Map(moved.map((name) => [name, registerTuple(name, randomUUID())]))
    const tuples = (action: TupleEdit['action']) =>
      edits.flatMap((edit) => (edit.action === action ? edit.tuple : []))
    const deletes = [...moved.flatMap((name) => this.#held.get(name) ?? []), ...tuples('delete')]
    await this.#api.write(this.#store.storeId, {
      authorization_model_id: this.#store.modelId,
      writes: {
        tuple_keys: [...next.values(), ...tuples('write').map(toWire)],
        on_duplicate: WriteRequestWritesOnDuplicate.Ignore,
      },
      deletes:
        deletes.length > 0
          ? { tuple_keys: deletes.map(({ user, relation, object }) => ({ user, relation, object })) }
          : undefined,
    })
    for (const [name, tuple] of next) this.#held.set(name, [tuple])
  }
}
