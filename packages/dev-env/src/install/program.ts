import type { Environment } from '@toolplane/service-kit'

export interface InstallContext {
  environment: Environment
  onProgress(message: string): void
}

/** One official way to get a program. */
export interface Source {
  /** Completes "installing it …". */
  description: string
  /** What this machine lacks for it, or nothing when it can be tried. */
  lacks(context: InstallContext): Promise<string | undefined>
  /** Leaves the command in `<prefix>/bin`. */
  install(prefix: string, context: InstallContext): Promise<void>
}

export interface Program {
  command: string
  /** The version that is installed when the machine has none that will do. */
  version: string
  oldestVersion: string
  /** Text whose first version number is that of the copy at this path. */
  describe(path: string): Promise<string>
  /** Where to look after PATH. */
  directories?(): Promise<string[]>
  /** In place of the usual cache, when that will not do. */
  cache?(): Promise<string>
  /** Tried in order. */
  sources: Source[]
}
