import { setFlagsFromString } from 'node:v8'
import { type Client, createClient } from '@toolplane/client'
import { type Command, Option } from 'commander'
import { Failure } from './failure.ts'
import type { Format } from './terminal/output.ts'

export interface ClientFlags {
  dir?: string
  output?: Format
}

/** Adds the options of every command that talks to the API. */
export const withClientFlags = (command: Command, moreFormats: string[] = []): Command =>
  command
    .addOption(
      new Option('-o, --output <format>', 'print data for programs').choices([
        'json',
        'yaml',
        ...moreFormats,
      ]),
    )
    .option('--dir <dir>', 'use the dev that runs in this directory, and not TOOLPLANE_API')

export interface Connection {
  client: Client
  url: string
  token: string
}

export async function findDev(dir?: string) {
  const { defaultDevDirectory, readRunningDev } = await import('@toolplane/dev-env/dev-directory')
  const directory = dir ?? defaultDevDirectory()
  const running = await readRunningDev(directory)
  return running && { ...running, directory }
}

export const sameOrigin = (a: string, b: string): boolean => new URL(a).origin === new URL(b).origin

/** The dev directory, if the connection is to a dev on this machine. */
export async function devDirectoryOf({ url }: Connection, { dir }: ClientFlags): Promise<string | undefined> {
  const running = await findDev(dir)
  return running && sameOrigin(url, running.api) ? running.directory : undefined
}

/** The URL that the user gave, or else TOOLPLANE_API. */
export function namedApi(given?: string): string | undefined {
  const url = (given ?? process.env.TOOLPLANE_API)?.trim()
  if (!url || (/^https?:\/\/[^@]+$/i.test(url) && URL.canParse(url))) return url
  throw new Failure(
    `${given ? 'the API' : 'TOOLPLANE_API'} must be an http:// or https:// URL, with no user name`,
  )
}

async function connectSignedIn(url: string): Promise<Connection> {
  const { currentToken } = await import('./login/current-token.ts')
  const { workloadToken } = await import('./login/workload-token.ts')
  const token = (await workloadToken(url)) ?? (() => currentToken(url))
  return { client: createClient({ url, token }), url, token: await token() }
}

/** The API of TOOLPLANE_API, else the running dev. Neither is ever sent the token that belongs to the other. */
export async function connect({ dir }: ClientFlags): Promise<Connection> {
  // Node would optimise fetch's WebAssembly parser and wait for that before it exits: a fifth of a command's time.
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering')
  const to = (url: string, token: string) => ({ client: createClient({ url, token }), url, token })
  const url = dir ? undefined : namedApi()
  const token = process.env.TOOLPLANE_TOKEN?.trim()
  if (url && token) return to(url, token)
  const dev = await findDev(dir)
  if (url) return dev && sameOrigin(url, dev.api) ? to(url, dev.token) : connectSignedIn(url)
  if (dev) return to(dev.api, (!process.env.TOOLPLANE_API && token) || dev.token)
  throw new Failure(
    dir
      ? `no dev is running in ${dir}`
      : 'no dev is running; start `toolplane dev`, or set TOOLPLANE_API and TOOLPLANE_TOKEN',
  )
}
