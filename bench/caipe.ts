import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { startChild } from '@toolplane/dev-env/child'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { connectFga } from '@toolplane/fga/owner'
import { chunk, uniq } from 'es-toolkit'
import type { Section } from './section.ts'
import { asking, type Question, toQuestion } from './support/check-requests.ts'
import { connectGrpc } from './support/grpc-driver.ts'
import { throughput, until } from './support/timing.ts'
import { againstOpenFga, uncachedInFlight } from './support/uncached.ts'
import type { Call } from './support/workload.ts'

const modelFile = join(import.meta.dirname, '../../shared/oracles/caipe/authorization-model.json')

const serverOf = ({ route }: Call) => route.replace('/', '.')

/** Each agent holds its servers by wildcard. A refused call names an agent that its caller may not use. */
async function fillStore(url: string, model: string, calls: Call[]): Promise<string> {
  const api = connectFga({ OPENFGA_URL: url, OPENFGA_STORE_NAME: 'caipe' })
  const { id } = await api.createStore({ name: 'caipe' })
  await api.writeAuthorizationModel(id, JSON.parse(model))
  const tuples = calls.flatMap((call) => [
    `user:${call.user} caller mcp_gateway:list`,
    `agent:${call.agent} caller tool:${serverOf(call)}/*`,
    ...(call.allowed ? [`user:${call.user} user agent:${call.agent}`] : []),
  ])
  for (const some of chunk(uniq(tuples), 100)) {
    const tuple_keys = some
      .map((tuple) => tuple.split(' '))
      .map(([user = '', relation = '', object = '']) => ({ user, relation, object }))
    await api.write(id, { writes: { tuple_keys } })
  }
  return id
}

/** `shellCommand` starts CAIPE's own bridge, which takes the same settings. */
async function peerRate(
  shellCommand: string,
  settings: Record<string, string>,
  questions: Question[],
  seconds: number,
): Promise<number> {
  const address = `${loopback}:${await freePort()}`
  let listening = false
  const peer = startChild('/bin/sh', ['-c', shellCommand], {
    env: { PATH: process.env.PATH, ...settings, EXT_AUTHZ_GRPC_BIND: address },
    onLine(line) {
      listening ||= line.includes('listening on')
    },
  })
  await until('the peer listens', async () => listening, 60)
  const driver = connectGrpc(address)
  const rate = await throughput(seconds, uncachedInFlight, asking(driver, questions))
  driver.close()
  await peer.stop()
  return rate
}

export const caipe: Section = {
  name: 'caipe',
  async run({ installation, workload, options, report }) {
    const model = await readFile(modelFile, 'utf8').catch(() => undefined)
    if (!model) return console.error("The CAIPE profile is left out: it needs CAIPE's model in ../shared.")
    const { OPENFGA_URL, CAIPE_AGENT_CONTEXT_HMAC_SECRET } = (await installation()).environment
    const seconds = Number(options.seconds)
    const calls = workload.calls(5000).map((call) => (call.allowed ? call : { ...call, agent: 'forbidden' }))
    const OPENFGA_STORE_ID = await fillStore(OPENFGA_URL, model, calls)
    const settings = (OPENFGA_HTTP: string) => ({
      OPENFGA_HTTP,
      OPENFGA_STORE_ID,
      CAIPE_AGENT_CONTEXT_HMAC_SECRET,
    })
    const questions = calls.map((call) =>
      toQuestion(call, serverOf(call), CAIPE_AGENT_CONTEXT_HMAC_SECRET, {}),
    )

    const { value, against } = await againstOpenFga(OPENFGA_URL, settings, questions, seconds)
    const work = 'Decisions, CAIPE profile'
    report({ work, unit: '/s', value, against })
    const peer = options['caipe-peer']
    if (peer)
      report({
        work,
        unit: '/s',
        value,
        against: {
          name: "CAIPE's bridge",
          value: await peerRate(peer, settings(OPENFGA_URL), questions, seconds),
        },
      })
  },
}
