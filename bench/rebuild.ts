import { deriveScope, scopesOf, World } from '@toolplane/model'
import { readSnapshot } from '@toolplane/store'
import { chunk } from 'es-toolkit'
import pMap from 'p-map'
import type { Section } from './section.ts'
import { scratchStore } from './support/floors.ts'
import { settle } from './support/load-workload.ts'
import { timed, until } from './support/timing.ts'

const written = 'toolplane_tuple_edits_total'

export const rebuild: Section = {
  name: 'rebuild',
  async run({ installation, report }) {
    const running = await installation()
    const { restart, database, services } = running
    const restarting = await timed(async () => (await restart('tuple-syncer')).ready())
    const edits = await services['tuple-syncer'].metric(written)
    report({
      work: "Syncer's restart with nothing changed",
      unit: 's',
      value: restarting / 1000,
      note: `${edits} tuples written`,
    })

    const { revision, objects } = await readSnapshot(database.db)
    const world = World.of(revision, objects)
    const tuples = [...scopesOf(world.asOneEffect()).values()].flatMap(
      (scope) => deriveScope(world, scope).tuples,
    )
    const syncer = await restart('tuple-syncer', { OPENFGA_STORE_NAME: 'rebuilt' })
    const ours = await timed(() =>
      until('the store is rebuilt', async () => (await syncer.metric(written)) >= tuples.length, 600, 50),
    )
    await (await restart('tuple-syncer')).ready()
    await settle(running)

    const store = await scratchStore(running, 'write-floor')
    const floor = await timed(() => pMap(chunk(tuples, 100), store.write, { concurrency: 4 }))
    const rate = (ms: number) => (tuples.length * 1000) / ms
    const note = `${tuples.length.toLocaleString('en')} tuples`
    report({
      work: 'Rebuild of all tuples',
      unit: '/s',
      value: rate(ours),
      against: { name: 'OpenFGA alone', value: rate(floor) },
      note,
    })
  },
}
