import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { open, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { range } from 'es-toolkit'
import type { Section } from './section.ts'
import { command, residentMemory } from './support/service-process.ts'
import { timed } from './support/timing.ts'
import { manifest } from './support/workload.ts'

/** Only the route service runs, so this is the time to store a revision and not to enforce it. */
export const largeExport: Section = {
  name: 'large-export',
  async run({ emptyInstallation, scale, report }) {
    const { services, client, apiUrl, adminToken, dir, upstream, stop } = await emptyInstallation()
    const file = join(dir, 'export.yaml')
    const env = { TOOLPLANE_API: apiUrl, TOOLPLANE_TOKEN: adminToken }
    async function toolplane(words: string[], output: string) {
      const written = await open(output, 'w')
      const child = spawn(process.execPath, [command, ...words], {
        env,
        stdio: ['ignore', written.fd, 'inherit'],
      })
      const [code] = await once(child, 'close')
      await written.close()
      if (code !== 0) throw new Error(`${words.join(' ')} ended with ${code}`)
    }
    async function measure(work: string, run: () => Promise<unknown>) {
      const value = (await timed(run)) / 1000
      const memory = Math.round(await residentMemory(services['route-service'].pid))
      report({ work, unit: 's', value, note: `route service: ${memory} MB` })
    }
    try {
      for (const [name, service] of Object.entries(services))
        if (name !== 'route-service') await service.stop()
      const routes = Math.ceil(5000 * scale)
      const manifests = range(routes).flatMap((number) => {
        const [namespace, route] = [`team-${number % 200}`, `route-${number}`]
        const spec = (user: number) => ({
          route,
          subjects: [`user:user-${number}-${user}`],
          tools: ['get_*'],
        })
        return [
          manifest('ToolRoute', namespace, route, { upstream: { external: { url: upstream.url } } }),
          ...range(40).map((user) => manifest('ToolGrant', namespace, `${route}-${user}`, spec(user))),
        ]
      })
      await measure(`Store ${routes * 40} grants as one revision`, () => client.apply(manifests))
      await measure('`export`', () => toolplane(['export'], file))
      const megabytes = Math.round((await stat(file)).size / 1e6)
      await measure(`\`apply\` of that export, ${megabytes} MB of YAML`, () =>
        toolplane(['apply', '--no-wait', '-f', file], join(dir, 'applied')),
      )
    } finally {
      await stop()
    }
  },
}
