import { randomUUID } from 'node:crypto'
import { onTestFinished } from 'vitest'
import { eventually } from './eventually.ts'
import { manifest } from './manifests.ts'

/** A record as a bridge sends it: by default, an allowed call made now. */
export const record = (fields = {}) => ({
  id: randomUUID(),
  time: Date.now(),
  caller: 'user:alice',
  route: 'team-a/docs',
  method: 'tools/call',
  tool: 'get_doc',
  allowed: true,
  reason: 'allowed',
  groups: [],
  revision: 1,
  durationMs: 1,
  ...fields,
})

export const viewer = (key: string, user: string) =>
  manifest('RoleGrant', key, { role: 'viewer', subjects: [`user:${user}`] })

/** Reads a stream in the background for the rest of the test, and resolves once it is open. */
export async function collect(open: (signal: AbortSignal) => AsyncIterable<{ event: string; data }>) {
  const stop = new AbortController()
  onTestFinished(() => stop.abort())
  const messages = []
  const failure = (async () => {
    for await (const message of open(stop.signal)) messages.push(message)
  })().catch((error) => error)
  await eventually(() => messages.length > 0)
  const dataOf = (event: string) =>
    messages.filter((message) => message.event === event).map(({ data }) => data)
  return { messages, failure, dataOf }
}
