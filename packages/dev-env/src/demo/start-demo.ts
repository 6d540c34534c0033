import { join } from 'node:path'
import type { Booted } from '../boot/boot.ts'
import { findObject } from '../boot/find-object.ts'
import { readState, writeState } from '../state-file.ts'
import { demoManifests, demoRef } from './demo-manifests.ts'
import { startDemoServer } from './demo-server.ts'

/** The demo is declared once. After that its objects are the user's, and only the server's port is kept current. */
export async function startDemo({ client, context: { dir, ports, teardown } }: Booted): Promise<void> {
  const file = join(dir, 'demo.json')
  const last = await readState<{ url: string }>(file)
  const port = await ports.take('demo', last && Number(new URL(last.url).port))
  const url = `${teardown.keep(await startDemoServer(port)).url}/mcp`
  if (last?.url === url) return

  const options = { wait: 'enforced', reason: 'the demo of toolplane dev' } as const
  if (last) {
    const server = await findObject(client, 'ToolServer', demoRef)
    if (server?.status.url === last.url) await client.apply([{ ...server, status: { url } }], options)
  } else {
    const manifests = demoManifests(url)
    const namesakes = await Promise.all(
      manifests.map(({ kind, metadata }) => findObject(client, kind, metadata)),
    )
    if (!namesakes.some(Boolean)) await client.apply(manifests, options)
  }
  await writeState(file, { url })
}
