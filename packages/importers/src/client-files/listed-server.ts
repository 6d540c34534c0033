import type { RoutePolicySpec } from '@toolplane/model'

/** What a file's variables are read from. */
export interface Surroundings {
  environment: Readonly<Record<string, string | undefined>>
  /** The folder that the file belongs to. */
  workspace: string
  readEnvFile(path: string): Record<string, string | undefined> | undefined
}

export interface Remote {
  /** Holds no key. */
  url: string
  transport?: RoutePolicySpec['transport']
  /** With neither a header nor a parameter, it is the bearer. */
  key?: { value: string; header?: string; prefix?: string; queryParameter?: string }
}

export interface LocalCommand {
  words: string[]
  cwd: string
  env: Record<string, string>
  /** The same without keys, and with the file's variables as `${NAME}`. A value that is not shown is absent. */
  shown: { words: string[]; cwd: string; env: [name: string, value?: string][] }
}

/** A server in a client's file. Only `remote.key.value` and a command's own fields hold secrets. */
export interface ListedServer {
  /** The route's. */
  name: string
  remote?: Remote
  command?: LocalCommand
  /** Why it has neither. */
  problem?: string
  allow?: string[]
  deny?: string[]
  /** The variables of the environment whose values it takes, and those that it needs and that are not set. */
  reads: string[]
  missing: string[]
  /** The file whose variables it takes, as it may be shown. */
  envFile?: string
  notes: string[]
}

/** Leaves one server out. Its message quotes no value. */
export class Unusable extends Error {}
