import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Client } from '@toolplane/client'
import { credentialsDirectory } from '@toolplane/dev-env/dev-directory'
import { readState } from '@toolplane/dev-env/state-file'
import { commandFile, commandIdOf, forgetCommand, type StdioCommand } from '@toolplane/dev-env/stdio/registry'
import { keyOf, splitKey } from '@toolplane/model/schemaless'
import { groupBy } from 'es-toolkit'
import { addedCredentials } from './added-credentials.ts'
import { editCredentials, isGenerated } from './dev-credential.ts'

export interface Unused {
  name: string
  /** A command's route and program. Its arguments may hold secrets. */
  detail: string
}

/** The keys and commands that `add` stored and that no route uses now. */
export async function findUnused(client: Client, dir: string): Promise<Unused[]> {
  const files = await readdir(credentialsDirectory(dir)).catch((error) =>
    error.code === 'ENOENT' ? [] : Promise.reject(error),
  )
  const used = new Set<string | undefined>()
  for await (const { spec } of client.listAll('RoutePolicy')) used.add(spec?.upstreamAuth?.credential)
  // Someone's own entry may name such a file.
  for (const { entry } of await addedCredentials(client)) if (entry.name !== entry.file) used.add(entry.file)

  return Promise.all(
    files
      .filter((name) => isGenerated(name) && !used.has(name))
      .map(async (name) => {
        const id = commandIdOf(name)
        const command = id && (await readState<StdioCommand>(commandFile(dir, id)))
        return { name, detail: command ? `${command.route}: ${command.words[0]}` : '' }
      }),
  )
}

export async function forget(client: Client, dir: string, names: string[]): Promise<void> {
  const chosen = new Set(names)
  const entries = (await addedCredentials(client)).filter(({ entry }) => chosen.has(entry.name))
  for (const [key, own] of Object.entries(groupBy(entries, ({ gateway }) => keyOf(gateway)))) {
    const gone = new Set(own.map(({ entry }) => entry.name))
    await editCredentials(client, splitKey(key), (all) => all.filter(({ name }) => !gone.has(name)), {
      reason: 'forget unused keys and commands',
    })
  }
  for (const name of names) {
    const id = commandIdOf(name)
    await (id ? forgetCommand(dir, id) : rm(join(credentialsDirectory(dir), name), { force: true }))
  }
}
