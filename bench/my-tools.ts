import { splitKey } from '@toolplane/model'
import { range } from 'es-toolkit'
import type { Section } from './section.ts'
import { send } from './support/send.ts'
import { median, p99Note, sampleBriefly } from './support/timing.ts'
import { manifest } from './support/workload.ts'

/** What My tools reads, where everyone may ask for something on every route. */
export const myTools: Section = {
  name: 'my-tools',
  async run({ installation, workload, report }) {
    const { apiUrl, token, client, enforce } = await installation()
    const policies = range(workload.routes).map((number) => {
      const { namespace, name } = splitKey(workload.keyOf(number))
      const terms = { tools: ['put_*'], requesters: ['user:*'], approvers: ['user:lead'], maxDuration: '1h' }
      return manifest('RequestPolicy', namespace, name, { route: name, ...terms })
    })
    await enforce(policies)
    const headers = { authorization: `Bearer ${await token('user-0', { api: true })}` }
    for (const path of [
      'tools',
      'tools?limit=1000',
      'access?limit=1000',
      'request-policies?limit=1000',
      'decisions',
    ]) {
      const times = await sampleBriefly(50, () => send(`${apiUrl}/v1/me/${path}`, { method: 'GET', headers }))
      report({ work: `\`GET /v1/me/${path}\``, unit: 'ms', value: median(times), note: p99Note(times) })
    }
    const deletions = policies.map(({ kind, metadata }) => ({ delete: { kind, ...metadata } }))
    await client.apply(deletions, { wait: 'enforced', timeout: 300 })
  },
}
