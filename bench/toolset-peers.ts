import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import type { Figure, Section } from './section.ts'
import { loadFile, startManyServers, toolCount } from './support/many-servers.ts'
import { type Endpoint, peersOf } from './support/toolset-peers.ts'

interface Measured {
  median: number
  perSecond: number
  /** The fewest that a list held. */
  tools?: number
  errors?: number
}

/** What the shared driver prints. */
type Figures = Record<'ok' | 'slow' | 'down', Record<'fresh' | 'again', Measured>> &
  Record<'busy' | 'single', Measured> & { badToken: number | 'accepted' }

const works: [work: string, unit: Figure['unit'], read: (figures: Figures) => Measured][] = [
  ['Connect and list 500 tools', 'ms', ({ ok }) => ok.fresh],
  ['List again', 'ms', ({ ok }) => ok.again],
  ['Connect and list, one server slow', 'ms', ({ slow }) => slow.fresh],
  ['List again, one server slow', 'ms', ({ slow }) => slow.again],
  ['Connect and list, one server down', 'ms', ({ down }) => down.fresh],
  ['List again, one server down', 'ms', ({ down }) => down.again],
  ['One call', 'ms', ({ single }) => single],
  ['Calls, 16 in flight', '/s', ({ busy }) => busy],
]

const faultsOf = ({ tools = toolCount, errors }: Measured): string =>
  [tools < toolCount && `${tools} tools`, errors && `${errors} errors`].filter(Boolean).join(', ')

async function drive({ url, bearer }: Endpoint, control: string): Promise<Figures> {
  const driver = [loadFile('gateway-load.mjs'), url, bearer]
  const { stdout } = await promisify(execFile)(process.execPath, driver, {
    env: { ...process.env, CONTROL: control },
  })
  const figures: Figures = JSON.parse(stdout)
  if (figures.badToken === 'accepted') throw new Error(`${url} took a wrong token`)
  return figures
}

/** One address in front of 20 servers: a Toolset, and then each peer in turn. */
export const toolsetPeers: Section = {
  name: 'toolset-peers',
  async run(run) {
    const teardown = new Teardown()
    await teardown.guard(async () => {
      const { installation, control, urls, toolset } = await startManyServers(run, teardown)
      const ours = await drive({ url: toolset, bearer: await installation.token('alice') }, control)
      const fault = works.map(([, , read]) => faultsOf(read(ours))).find(Boolean)
      if (fault) throw new Error(`the Toolset's answers were wrong: ${fault}`)
      const figureOf = (unit: Figure['unit'], { median, perSecond }: Measured) =>
        unit === 'ms' ? median : perSecond
      for (const [work, unit, read] of works) run.report({ work, unit, value: figureOf(unit, read(ours)) })

      for (const [name, start] of await peersOf(
        { dir: installation.dir, control, urls },
        run.options['toolset-peers'],
      )) {
        const peer = await start()
        const theirs = await drive(peer, control).finally(() => peer.child?.stop())
        for (const [work, unit, read] of works) {
          const against = { name, value: figureOf(unit, read(theirs)) ?? Number.NaN }
          run.report({ work, unit, value: figureOf(unit, read(ours)), against, note: faultsOf(read(theirs)) })
        }
      }
    })
    await teardown.stop()
  },
}
