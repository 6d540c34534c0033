import type { Section } from './section.ts'
import { send } from './support/send.ts'
import { median, p99Note, sampleBriefly } from './support/timing.ts'
import { manifest } from './support/workload.ts'

/** The endpoints that no other section times. */
export const endpoints: Section = {
  name: 'endpoints',
  async run({ installation, workload, report }) {
    const { apiUrl, adminToken, client } = await installation()
    const route = workload.keyOf(0)
    const [namespace = '', name = ''] = route.split('/')
    const routePath = `/v1/namespaces/${namespace}/toolroutes/${name}`
    const headers = { authorization: `Bearer ${adminToken}` }
    const json = { ...headers, 'content-type': 'application/json' }

    async function time(method: string, path: string, bodyAt?: (index: number) => object): Promise<void> {
      const times = await sampleBriefly(50, (index) =>
        send(
          apiUrl + path,
          bodyAt ? { method, headers: json, body: JSON.stringify(bodyAt(index)) } : { method, headers },
        ),
      )
      report({ work: `\`${method} ${path}\``, unit: 'ms', value: median(times), note: p99Note(times) })
    }

    // The revision that made every grant.
    const { revision } = (await client.get('ToolGrant', `${name}-owners`, { namespace })).metadata
    for (const path of [
      routePath,
      `${routePath}/tools`,
      `${routePath}/tools/diff`,
      '/v1/toolroutes',
      '/v1/toolroutes?limit=1000',
      '/v1/toolgrants?limit=1000',
      '/v1/teams',
      '/v1/revisions',
      `/v1/revisions/${revision}`,
      '/v1/replicas',
      '/v1/whoami',
      '/v1/health',
      '/openapi.json',
      `/v1/access/grid?route=${route}`,
      `/v1/access/who-can/export?route=${route}`,
      '/v1/access/what-can/export?subject=user:user-0',
      `/v1/access/report/export?namespace=${namespace}`,
      `/v1/history/export?namespace=${namespace}`,
      `/v1/export?namespace=${namespace}`,
      '/v1/export',
    ])
      await time('GET', path)
    await time('POST', `${routePath}/tools/refresh`)
    await time('PUT', `/v1/namespaces/${namespace}/toolgrants/put`, (index) =>
      manifest('ToolGrant', namespace, 'put', { route: name, subjects: [`user:visitor-${index}`] }),
    )
    await client.delete('ToolGrant', 'put', { namespace })
  },
}
