import { once } from 'node:events'
import type { IncomingMessage } from 'node:http'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { chunk, range } from 'es-toolkit'
import type { Section } from './section.ts'
import { startManyServers, toolCount } from './support/many-servers.ts'
import { openSession } from './support/mcp-session.ts'
import { residentMemory } from './support/service-process.ts'
import { median, p99Note, timed, until } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const people = 2000
const grants = 50

/** Each person has a session on the Toolset, has listed, and holds a stream open. */
export const toolsetSessions: Section = {
  name: 'toolset-sessions',
  async run(run) {
    const teardown = new Teardown()
    await teardown.guard(async () => {
      const { installation, urls, toolset } = await startManyServers(run, teardown)
      const { client, enforce, token, services } = installation
      await enforce([manifest('ToolRoute', 'default', 'extra', { upstream: { external: { url: urls[0] } } })])
      await until('it is catalogued', async () => (await client.get('ToolRoute', 'extra')).status.tools)

      const told = new Set<number>()
      const streams: IncomingMessage[] = []
      teardown.add(() => streams.map((stream) => stream.destroy()))
      async function connect(person: number): Promise<void> {
        const session = await openSession(toolset, {
          authorization: `Bearer ${await token(`user-${person}`)}`,
        })
        await session.list(toolCount)
        const stream = await session.listen()
        streams[person] = stream.on('data', (data: Buffer) => {
          if (data.includes('tools/list_changed')) told.add(person) && stream.emit('told')
        })
      }
      for (const some of chunk(range(people), 16)) await Promise.all(some.map(connect))

      const times: number[] = []
      for (const [person, stream] of streams.slice(0, grants).entries()) {
        const spec = { route: 'extra', subjects: [`user:user-${person}`], tools: ['get_*'] }
        const heard = once(stream, 'told')
        const applied = enforce([manifest('ToolGrant', 'default', `one-${person}`, spec)])
        times.push(await timed(() => heard))
        await applied
      }
      if (told.size !== grants) throw new Error(`${told.size} people were told of ${grants} grants`)
      const among = `${people.toLocaleString('en')} open sessions`
      run.report({
        work: `A grant, until its person is told, among ${among}`,
        unit: 'ms',
        value: median(times),
        note: p99Note(times),
      })
      const value = await residentMemory(services['toolset-server'].pid)
      run.report({ work: `Memory of toolset-server with ${among}`, unit: 'MB', value })
    })
    await teardown.stop()
  },
}
