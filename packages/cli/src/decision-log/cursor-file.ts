import { readFile, stat } from 'node:fs/promises'
import writeFileAtomic from 'write-file-atomic'
import { Failure } from '../failure.ts'
import { warn } from '../terminal/output.ts'

/** Where an earlier `--follow` stopped, and when. A file that holds anything else is not written over. */
export async function readCursorFile(file: string): Promise<{ id: string; savedAt: string } | undefined> {
  const stats = await stat(file).catch((error) => {
    if (error.code !== 'ENOENT') throw error
  })
  if (!stats) return undefined
  const id = stats.isFile() && stats.size < 64 ? (await readFile(file, 'utf8')).trim() : undefined
  if (id === '') return void warn(`warning: ${file} is empty; following from the present`)
  if (!id || !/^\d{1,15}$/.test(id))
    throw new Failure(
      `${file} is not a cursor file, which holds one number in UTF-8; mend it, or name a new one`,
    )
  return { id, savedAt: stats.mtime.toISOString() }
}

/** Writes one id at a time, and of those that come meanwhile only the last, so that printing need not wait for a disk. */
export function cursorWriter(file: string) {
  let next: string | undefined
  let writing: Promise<void> | undefined
  let failure: Failure | undefined

  async function writeAll(): Promise<void> {
    while (next !== undefined) {
      const text = `${next}\n`
      next = undefined
      await writeFileAtomic(file, text).catch(({ code }) => {
        failure = new Failure(`cannot write ${file} (${code})`)
      })
    }
    writing = undefined
  }

  return {
    save(id: string): void {
      if (failure) throw failure
      next = id
      writing ??= writeAll()
    },
    async flush(): Promise<void> {
      await writing
      if (failure) throw failure
    },
  }
}
