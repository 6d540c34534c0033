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

export const editsInAllLanes = lanes.length * editsPerWrite

/** OpenFGA will never take these tuples, as opposed to failing this once. */
export const isRejection = (error: unknown): error is FgaApiValidationError =>
  error instanceof FgaApiValidationError && ['validation_error', 'invalid_tuple'].includes(error.apiErrorCode)

/**
 * OpenFGA has no fencing token, so each Write also replaces its lane's register, and fails if that has
 * moved. Taking the fence moves them all: no earlier Write, paused or timed out, can land after.
 */
export class FencedWriter {
  readonly #api: OpenFgaApi
  readonly #store: StoreRef
  readonly #held = new Map<string, TupleKey[]>()
  /** Register values of Writes whose outcome is not known. */
  readonly #unsettled = new Set<string>()
  #removedSinceBarrier = true

  constructor(api: OpenFgaApi, store: StoreRef) {
    this.#api = api
    this.#store = store
  }

  /**
   * Call it before the first Write, and after one that failed. `onForeign` is called if a register holds
   * what this writer did not leave there: then any tuple may have changed, as when OpenFGA is restored.
   */
  async takeFence(onForeign: () => void): Promise<void> {
    const found = await this.#readRegisters()
    if (!this.#areOwn(found)) onForeign()
    for (const [name, tuples] of found) this.#held.set(name, tuples)
    await this.#send(registers, [])
    this.#unsettled.clear()
    this.#removedSinceBarrier = true
  }

  /** Whether the registers are as this writer left them. They are not once the store is emptied or restored. */
  intact = async (): Promise<boolean> => this.#areOwn(await this.#readRegisters())

  #readRegisters(): Promise<[string, TupleKey[]][]> {
    return Promise.all(
      registers.map(async (name) => [
        name,
        await readObject(this.#api, this.#store.storeId, registerObject(name)),
      ]),
    )
  }

  #areOwn(found: [string, TupleKey[]][]): boolean {
    return found.every(([name, tuples]) =>
      tuples.some(({ user }) => user === this.#held.get(name)?.[0]?.user || this.#unsettled.has(user)),
    )
  }

  /** For edits that take access away. `landed` hears of each Write that succeeds. */
  async narrow(edits: TupleEdit[], landed: (edits: TupleEdit[]) => void): Promise<void> {
    if (edits.length > 0) this.#removedSinceBarrier = true
    await this.#sendAll(chunk(edits, editsPerWrite), landed)
  }

  /** As many additions as are written in the time of one Write, which is the longest that a removal then waits. */
  editsPerRound = (): number => (this.#removedSinceBarrier ? editsPerWrite : editsInAllLanes)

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
    for (const { user } of next.values()) this.#unsettled.add(user)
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
    for (const [name, tuple] of next) {
      this.#held.set(name, [tuple])
      this.#unsettled.delete(tuple.user)
    }
  }
}
