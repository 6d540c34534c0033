import { randomBytes } from 'node:crypto'
import { startNats } from '@toolplane/dev-env/programs/nats'
import pg from 'pg'
import { temporaryDirectory } from './temporary-directory.ts'

export { freePort } from '@toolplane/dev-env/ports'

async function sharedServer(name: string): Promise<string> {
  const response = await fetch(`${process.env.TOOLPLANE_TEST_SERVERS}/${name}`)
  const text = await response.text()
  if (!response.ok) throw new Error(text)
  return text
}

export const uniqueName = (prefix = 'test') => `${prefix}${randomBytes(6).toString('hex')}`

/** Runs one statement on its own connection, and gives the rows. */
export async function query(databaseUrl: string, text: string, values?: unknown[]) {
  const client = new pg.Client(databaseUrl)
  await client.connect()
  return (await client.query(text, values).finally(() => client.end())).rows
}

/** The URL of a new, empty database, by default on the run's Postgres server. */
export async function createDatabase(serverUrl?: string): Promise<string> {
  const url = new URL(serverUrl ?? (await sharedServer('postgres')))
  const name = uniqueName()
  await query(url.href, `create database ${name}`)
  url.pathname = name
  return url.href
}

/** The run's OpenFGA, on Postgres. Give each store a `uniqueName`. */
export const openFgaUrl = () => sharedServer('openfga')

/** What starts a Keycloak from the run's first. */
export const builtKeycloak = async () => JSON.parse(await sharedServer('keycloak'))

/** A NATS server of the caller's own, since subjects are the same in every installation. */
export const startTestNats = async (options = {}) =>
  startNats({ dir: await temporaryDirectory(), ...options })
