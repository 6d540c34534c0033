import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { createClient } from '@toolplane/client'
import { splitKey } from '@toolplane/model'
import { appendDecisions } from '@toolplane/store'
import { range } from 'es-toolkit'
import { toRecord } from './decision-queries.ts'
import type { Run, Section } from './section.ts'
import type { Installation } from './support/installation.ts'
import { untilCatalogued } from './support/load-workload.ts'
import { send } from './support/send.ts'
import { command } from './support/service-process.ts'
import { median, p99Note, sampleBriefly, timed } from './support/timing.ts'
import { manifest } from './support/workload.ts'

/** Everyone may ask on every route, each namespace has a Toolset, and one person in four waits for one approver. */
async function prepare(running: Installation, { workload }: Run) {
  const { client, upstream, apiUrl, token, database } = running
  // Nothing here needs tuples, and writing them would take a minute.
  for (const name of ['toolset-server', 'authz-bridge', 'tuple-syncer'] as const)
    await running.services[name].stop()
  const { routes, grants } = workload.manifests(upstream.url)
  const terms = { tools: ['put_*'], requesters: ['user:*'], approvers: ['user:lead'], maxDuration: '1h' }
  const policies = range(workload.routes).map((number) => {
    const { namespace, name } = splitKey(workload.keyOf(number))
    return manifest('RequestPolicy', namespace, name, { route: name, ...terms })
  })
  const toolsets = range(workload.teams).map((team) =>
    manifest('Toolset', `team-${team}`, 'all', { routes: ['*'] }),
  )
  const { revision } = await client.apply([...routes, ...grants, ...policies, ...toolsets])
  await untilCatalogued(running)

  const decisions = workload
    .calls(10 * workload.routes)
    .map((call, nth) => toRecord(call, Date.now() - 10 * nth))
  await appendDecisions(database.db, { bridge: 'bench', decisions })
  const requests: string[] = []
  // Eight are answered below.
  for (const number of range(0, Math.max(workload.routes, 4 * 8), 4)) {
    const guest = createClient({ url: apiUrl, token: await token(`guest-${number}`, { api: true }) })
    const asked = { tools: ['put_1'], duration: '1h', reason: 'A release' }
    requests.push(
      (await guest.requests.ask({ route: workload.keyOf(number % workload.routes), ...asked })).id,
    )
  }
  return {
    bulkRevision: revision,
    requests,
    decision: decisions.find(({ caller }) => caller === 'user:user-0')?.id,
  }
}

async function measure(running: Installation, run: Run): Promise<void> {
  const { apiUrl, token, client, dir } = running
  const { bulkRevision, requests, decision } = await prepare(running, run)
  const route = run.workload.keyOf(0)
  const show = (work: string, times: number[]) =>
    run.report({ work, unit: 'ms', value: median(times), note: p99Note(times) })

  /** `ID` stands for another pending request each time. */
  async function time(who: string, line: string, body?: object): Promise<void> {
    const [method, path = ''] = line.split(' ')
    const authorization = `Bearer ${await token(who, { api: true })}`
    const headers = { authorization, ...(body && { 'content-type': 'application/json' }) }
    const url = () => `${apiUrl}/v1/${path.replace('ID', () => requests.pop() ?? '')}`
    const most = path.includes('ID') ? 3 : 9
    show(
      `\`${line}\` (${who})`,
      await sampleBriefly(most, () => send(url(), { method, headers, body: JSON.stringify(body) })),
    )
  }

  for (const path of [
    'tools',
    'tools?limit=1000',
    'access',
    'request-policies',
    'agents',
    'decisions',
    'links',
    'toolset',
    `routes/${route}`,
    `explain?route=${route}&tool=get_0`,
    `explain?name=${route.replace('/', '_')}__get_0`,
    `explain/${decision}`,
  ])
    await time('user-0', `GET me/${path}`)
  for (const who of ['lead', 'guest-0', 'user-1']) await time(who, 'GET requests')
  await time('lead', `GET requests/${requests[0]}`)
  for (const path of [
    'toolsets',
    'requestpolicies',
    'namespaces/tool-gateway/toolsets/default',
    `access/sources?subject=user:user-0&route=${route}`,
    'history?subject=user:user-0',
    `history?route=${route}`,
    'decisions/counts?step=minute&verdict=allowed',
    'decisions/counts?step=minute&method=tools/call',
  ])
    await time('admin', `GET ${path}`)
  await time('admin', 'POST offboard?dryRun=true', { subject: 'user:user-0' })
  const { revision } = await client.apply([
    manifest('Block', undefined, 'one', { subjects: ['user:user-2'] }),
  ])
  for (const number of [revision, bulkRevision])
    await time('admin', `POST revisions/${number}/undo?dryRun=true`)
  const asked = { route, tools: ['put_2'], duration: '1h', reason: 'A release' }
  const askers = await Promise.all(range(9).map((nth) => token(`asker-${nth}`, { api: true })))
  show(
    '`POST requests`',
    await sampleBriefly(9, (nth) =>
      createClient({ url: apiUrl, token: askers[nth] ?? '' }).requests.ask(asked),
    ),
  )
  for (const verb of ['approve', 'deny']) await time('lead', `POST requests/ID/${verb}`, { reason: 'Seen' })

  for (const [who = '', ...words] of [
    'lead requests',
    'user-0 link',
    'admin get toolsets -A',
    `user-3 request ${route} put_3 --for 1h -m Release --no-wait`,
    `lead approve ${requests.pop()} --yes --no-wait`,
    `lead deny ${requests.pop()} -m Seen`,
    'admin offboard user:user-4 --yes --no-wait',
    `admin undo ${revision} --yes --no-wait`,
  ].map((line) => line.split(' '))) {
    const env = { TOOLPLANE_API: apiUrl, TOOLPLANE_TOKEN: await token(who, { api: true }) }
    const toolplane = () => promisify(execFile)(process.execPath, [command, ...words], { cwd: dir, env })
    const work = `\`toolplane ${words.join(' ')}\` (${who})`
    run.report({ work, unit: 'ms', value: await timed(toolplane), note: 'one run' })
  }
}

/** What people without a role ask, and the questions and undoing that go with it. */
export const selfService: Section = {
  name: 'self-service',
  async run(run) {
    const running = await run.emptyInstallation()
    await measure(running, run).finally(running.stop)
  },
}
