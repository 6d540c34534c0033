import { cp, mkdir, readFile, realpath, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { Teardown } from '@toolplane/dev-env/boot/teardown'
import { runToEnd, startChild } from '@toolplane/dev-env/child'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { natsProgram } from '@toolplane/dev-env/programs/nats'
import { openFgaProgram } from '@toolplane/dev-env/programs/openfga'
import { postgresProgram, startPostgres } from '@toolplane/dev-env/programs/postgres'
import { startLocalGateway } from '@toolplane/local-gateway'
import { mapValues, once } from 'es-toolkit'
import { longDeadlines } from './deadlines.ts'
import { eventually } from './eventually.ts'
import { testLog } from './log.ts'
import { agentgatewayBin } from './shared.ts'
import { temporaryDirectory } from './temporary-directory.ts'

export interface Container {
  /** Containers of one pod share their ports and their files. */
  pod: string
  image: string
  command?: string[]
  args: string[]
  env: Record<string, string>
  mounts: string[]
  /** By path. */
  files: Record<string, string>
}

const knownPorts = [4000, 4001, 4222, 5432, 8080, 8081, 8090, 9090, 9100, 9200, 15000, 15020, 15021]
const anyPort = knownPorts.join('|')

/** The files that the Dockerfile puts in the image, far from any node_modules. Gives its entry point. */
const unpackImage = once(async (): Promise<string[]> => {
  const [root, dockerfile] = [await temporaryDirectory(), await readFile('Dockerfile', 'utf8')]
  for (const [, from, to] of dockerfile.matchAll(/^COPY --from=build \/source\/(\S+) (\S+)$/gm))
    await cp(from, join(root, to), { recursive: true })
  const [, script] = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(dockerfile)[1])
  return [process.execPath, join(root, script)]
})

export async function entryPointOf(image: string): Promise<string[]> {
  if (image.startsWith('toolplane:')) return unpackImage()
  if (image.includes('/agentgateway:')) return [agentgatewayBin]
  return [await findProgram({ nats: natsProgram, 'openfga/openfga': openFgaProgram }[image.split(':')[0]])]
}

/**
 * Runs containers as processes. Every host name and bind becomes loopback, with a free port for each of a pod's
 * own. `hosts` gives the pod behind each name.
 */
export async function startMachine(teardown: Teardown, hosts: Record<string, string>, pods: string[]) {
  const homes = {}
  for (const pod of pods) {
    homes[pod] = { root: await temporaryDirectory(), ports: {} }
    for (const port of knownPorts) homes[pod].ports[port] = await freePort()
  }
  const address = (pod: string, port) => `${loopback}:${homes[pod].ports[port]}`

  function localise({ pod, mounts }: Container, text: string): string {
    const { root, ports } = homes[pod]
    if (mounts.some((mount) => text.startsWith(mount))) return join(root, text)
    if (text === '0.0.0.0') return loopback
    if (knownPorts.includes(Number(text))) return String(ports[text])
    const local = text
      .replace(new RegExp(`(?<="port": )(${anyPort})\\b`, 'g'), (port) => ports[port])
      .replace(new RegExp(`([a-z0-9.-]+):(${anyPort})\\b`, 'g'), (whole, host, port) => {
        const owner = ['0.0.0.0', loopback].includes(host) ? pod : hosts[host]
        if (!owner) throw new Error(`${whole} is no address of this test`)
        return address(owner, port)
      })
    if (/\.svc\b|0\.0\.0\.0/.test(local)) throw new Error(`not all on loopback: ${local}`)
    return local
  }

  async function prepare(container: Container) {
    const { root } = homes[container.pod]
    for (const mount of container.mounts) await mkdir(join(root, mount), { recursive: true })
    for (const [path, text] of Object.entries(container.files))
      await writeFile(join(root, path), localise(container, text))
    const args = container.args.map((arg) => localise(container, arg))
    const env = {
      ...longDeadlines,
      ...mapValues(container.env, (value) => localise(container, value)),
      PATH: process.env.PATH,
    }
    return { root, args, env }
  }

  /** As the image does: a server, and then psql on each file of one directory. */
  async function startDatabase({ pod, files }: Container, root: string, env) {
    const server = await startPostgres({
      dir: root,
      port: homes[pod].ports[5432],
      settings: { fsync: 'off' },
    })
    const psql = join(dirname(await realpath(await findProgram(postgresProgram))), 'psql')
    teardown.keep(server)
    for (const path of Object.keys(files).filter((path) => path.startsWith('/docker-entrypoint-initdb.d/')))
      await runToEnd(psql, ['-X', '-v', 'ON_ERROR_STOP=1', '-f', join(root, path), server.url], { env })
    return server
  }

  async function commandOf(container: Container) {
    const own = container.command?.map((word) => localise(container, word))
    return own ?? entryPointOf(container.image)
  }

  return {
    address,
    url: (pod: string, port: number) => `http://${address(pod, port)}`,
    async runToEnd(container: Container) {
      const { args, env } = await prepare(container)
      const [command, ...first] = await commandOf(container)
      await runToEnd(command, [...first, ...args], { env })
    },
    async start(container: Container): Promise<{ stop(): Promise<void> }> {
      const { root, args, env } = await prepare(container)
      if (container.image.startsWith('postgres:')) return startDatabase(container, root, env)
      const [command, ...first] = await commandOf(container)
      // The stand-in fetches no keys, so with an issuer it starts only on the agent's file.
      if (!command)
        return teardown.keep(
          await eventually(() => startLocalGateway({ configFile: args.at(-1), log: testLog }), 120_000),
        )
      const onLine = (line: string) => testLog.info({ pod: container.pod }, line)
      return teardown.keep(startChild(command, [...first, ...args], { env, onLine, stopSignal: 'SIGKILL' }))
    },
  }
}

export const untilOk = (url: string) =>
  eventually(async () => {
    const answer = await fetch(url)
    const text = await answer.text()
    if (!answer.ok) throw new Error(`${url}: ${text}`)
  }, 120_000)
