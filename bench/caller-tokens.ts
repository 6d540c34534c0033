import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { range } from 'es-toolkit'
import type { Section } from './section.ts'
import { openSession } from './support/mcp-session.ts'
import { median, p99Note, sample } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const upstreamAuths = {
  none: { mode: 'none' },
  key: { mode: 'credential', credential: 'key' },
  exchange: { mode: 'exchange' },
}

/** A call whose upstream gets a token in the caller's name. The proxy caches those of both modes alike. */
export const callerTokens: Section = {
  name: 'caller-tokens',
  async run({ emptyInstallation, report }) {
    const { dir, enforce, environment, restart, stop, token, upstream } = await emptyInstallation()
    let exchanges = 0
    const issuer = await serveHttp((_, response) => {
      exchanges++
      const granted = { access_token: 'exchanged', token_type: 'Bearer', expires_in: 300 }
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(granted))
    })
    try {
      await writeFile(join(dir, 'key'), 'key')
      await restart('gateway-agent', { TOOLPLANE_CREDENTIALS_DIR: dir })
      const allowed = { namespaces: ['default'], hosts: ['127.0.0.1'] }
      await enforce([
        manifest('GatewayPolicy', 'tool-gateway', 'default', {
          agentContext: 'optional',
          credentials: [{ name: 'key', file: 'key', allowInsecure: true, ...allowed }],
          tokenExchange: {
            tokenUrl: issuer.url,
            client: { id: 'gateway', secret: { file: 'key' } },
            audiences: [{ name: 'upstream', ...allowed }],
          },
        }),
        ...Object.entries(upstreamAuths).flatMap(([name, upstreamAuth]) => [
          manifest('ToolRoute', 'default', name, {
            upstream: { external: { url: `${upstream.url}/tools/1` } },
          }),
          manifest('RoutePolicy', 'default', name, { upstreamAuth }),
          manifest('ToolGrant', 'default', name, { route: name, subjects: ['user:*'] }),
        ]),
      ])
      const authorization = `Bearer ${await token('user-0')}`
      async function open(route: keyof typeof upstreamAuths) {
        const url = `${environment.TOOLPLANE_GATEWAY_URL}/default/${route}/mcp`
        return { session: await openSession(url, { authorization }), times: [] as number[] }
      }
      const routes = [await open('none'), await open('key'), await open('exchange')] as const
      // In turns, so that warming up and the machine's other work fall on all alike.
      for (const turn of range(13)) {
        for (const { session, times } of routes) {
          const taken = await sample(100, () => session.call('get_0'))
          if (turn >= 3) times.push(...taken)
        }
      }
      const [none, key, { times }] = routes
      const without = { 'no token': none.times, "a gateway's key": key.times }
      if (exchanges !== 1) throw new Error(`the token was exchanged ${exchanges} times, not once`)
      for (const [name, other] of Object.entries(without)) {
        const against = { name: `with ${name}`, value: median(other) }
        report({
          work: "A call with the caller's cached token",
          unit: 'ms',
          value: median(times),
          against,
          note: p99Note(times),
        })
      }
    } finally {
      await Promise.all([stop(), issuer.stop()])
    }
  },
}
