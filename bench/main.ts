import { cpus, loadavg, totalmem } from 'node:os'
import { parseArgs } from 'node:util'
import { once } from 'es-toolkit'
import { bulkCommit } from './bulk-commit.ts'
import { caipe } from './caipe.ts'
import { callerTokens } from './caller-tokens.ts'
import { calls } from './calls.ts'
import { changes } from './changes.ts'
import { commands } from './commands.ts'
import { decisionQueries } from './decision-queries.ts'
import { decisionStorage } from './decision-storage.ts'
import { decisions } from './decisions.ts'
import { endpoints } from './endpoints.ts'
import { history } from './history.ts'
import { kubernetes } from './kubernetes.ts'
import { largeExport } from './large-export.ts'
import { lists } from './lists.ts'
import { longHistory } from './long-history.ts'
import { memory } from './memory.ts'
import { myTools } from './my-tools.ts'
import { narrowGrants } from './narrow-grants.ts'
import { rebuild } from './rebuild.ts'
import { scan } from './scan.ts'
import type { Figure, Run, Section } from './section.ts'
import { selfService } from './self-service.ts'
import { runHelperProcess } from './support/helper-process.ts'
import { type Installation, startInstallation } from './support/installation.ts'
import { loadWorkload } from './support/load-workload.ts'
import { createWorkload } from './support/workload.ts'
import { toolsetLists } from './toolset-lists.ts'
import { toolsetPeers } from './toolset-peers.ts'
import { toolsetSessions } from './toolset-sessions.ts'
import { webhooks } from './webhooks.ts'

// Those with an installation of their own come first, so that the shared one takes nothing from them.
const sections: Section[] = [
  kubernetes,
  decisionQueries,
  webhooks,
  decisionStorage,
  selfService,
  narrowGrants,
  toolsetPeers,
  toolsetSessions,
  callerTokens,
  largeExport,
  longHistory,
  decisions,
  lists,
  changes,
  calls,
  myTools,
  toolsetLists,
  memory,
  endpoints,
  commands,
  scan,
  rebuild,
  history,
  bulkCommit,
  caipe,
]

const { values: options } = parseArgs({
  options: {
    routes: { type: 'string', default: '10,50,5000' },
    only: { type: 'string' },
    seconds: { type: 'string', default: '5' },
    'caipe-peer': { type: 'string' },
    'operator-peer': { type: 'string' },
    'toolset-peers': { type: 'string' },
    helper: { type: 'string' },
  },
})

const format = (value: number, unit: string) =>
  `${value.toLocaleString('en', { maximumSignificantDigits: 3 })}${/^[a-z]/i.test(unit) ? ' ' : ''}${unit}`

function report({ work, value, unit, against, note = '' }: Figure): void {
  const compared = against ? `${against.name}: ${format(against.value, unit)}` : ''
  const ratio = against ? format(value / against.value, '×') : ''
  console.log(`| ${work} | ${format(value, unit)} | ${compared} | ${ratio} | ${note} |`)
}

async function runAt(routes: number, chosen: Section[]): Promise<void> {
  console.log(
    `\n### ${format(routes, 'routes')}\n\n| Work | Result | Against | Ratio | Notes |\n|---|---|---|---|---|`,
  )
  let shared: Installation | undefined
  const run: Run = {
    scale: routes / 5000,
    workload: createWorkload(routes),
    options,
    report,
    emptyInstallation: startInstallation,
    installation: once(async () => {
      shared = await startInstallation()
      await loadWorkload(shared, run)
      return shared
    }),
  }
  try {
    for (const section of chosen) await section.run(run)
  } finally {
    await shared?.stop()
  }
}

if (options.helper) await runHelperProcess(options.helper)
else {
  const names = options.only?.split(',') ?? sections.map(({ name }) => name)
  const unknown = names.filter((name) => !sections.some((section) => section.name === name))
  if (unknown.length > 0) throw new Error(`--only takes ${sections.map(({ name }) => name).join(', ')}`)
  const proxy = process.env.AGENTGATEWAY_BIN ? 'agentgateway' : 'local-gateway'
  const machine = `${cpus().length} × ${cpus()[0]?.model}, ${format(totalmem() / 2 ** 30, 'GiB')}`
  console.log(`${machine}, load ${loadavg()[0]}, Node ${process.version}, ${proxy}`)
  for (const routes of options.routes.split(',')) {
    await runAt(
      Number(routes),
      sections.filter(({ name }) => names.includes(name)),
    )
  }
}
