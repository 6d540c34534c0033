import { readFile } from 'node:fs/promises'
import writeFileAtomic from 'write-file-atomic'
import { DevError } from './dev-error.ts'

/** Reads a file that `writeState` wrote, or gives nothing when there is none. */
export async function readState<State>(file: string): Promise<State | undefined> {
  try {
    return JSON.parse(await readFile(file, 'utf8'))
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    if (error instanceof SyntaxError)
      throw new DevError(`${file} is damaged. Delete it to have it made anew.`)
    throw error
  }
}

export const writeState = (file: string, state: unknown): Promise<void> =>
  writeFileAtomic(file, `${JSON.stringify(state, null, 2)}\n`, { mode: 0o600 })
