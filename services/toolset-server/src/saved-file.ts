import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Logger } from '@toolplane/service-kit'
import writeFileAtomic from 'write-file-atomic'

export interface SavedFile {
  read(): Promise<string | undefined>
  write(text: string): Promise<void>
}

/** With no directory nothing is kept. A failure costs only what a restart would have known, so it is logged. */
export function savedFile(directory: string | undefined, name: string, log: Logger): SavedFile {
  const path = directory && join(directory, name)
  const note = (err: NodeJS.ErrnoException) => void log.warn({ err }, `cannot use ${path}`)
  return {
    read: async () =>
      path && readFile(path, 'utf8').catch((error) => (error.code === 'ENOENT' ? undefined : note(error))),
    write: async (text) => (path ? writeFileAtomic(path, text, { mode: 0o600 }).catch(note) : undefined),
  }
}
