import type { Section } from './section.ts'
import { timed } from './support/timing.ts'
import { manifest } from './support/workload.ts'

/** Revisions are made one at a time, so taking access away waits for a large apply that came first. */
export const bulkCommit: Section = {
  name: 'bulk-commit',
  async run({ installation, workload, report }) {
    const { client, enforce, upstream } = await installation()
    const relabelled = workload
      .manifests(upstream.url)
      .grants.map((grant) => ({ ...grant, metadata: { ...grant.metadata, labels: { bulk: 'yes' } } }))
    let committing = true
    const applied = client.apply(relabelled).finally(() => {
      committing = false
    })
    const blocks: number[] = []
    while (committing) {
      const block = manifest('Block', undefined, 'during', { subjects: [`user:user-${blocks.length}`] })
      blocks.push(await timed(() => enforce([block])))
    }
    await applied
    await client.delete('Block', 'during', { wait: 'enforced' })
    const work = `Slowest Block while ${relabelled.length} grants and teams commit`
    report({ work, unit: 'ms', value: Math.max(...blocks), note: `of ${blocks.length}` })
  },
}
