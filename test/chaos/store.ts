import { openFgaStore } from '../support/openfga.ts'
import type { Cluster } from './cluster.ts'

export async function findStore({ openfga }: Cluster) {
  const { stores } = await (
    await fetch(`${openfga.url}/stores`, { signal: AbortSignal.timeout(5000) })
  ).json()
  const [id] = stores.map((store) => store.id).sort()
  if (!id) throw new Error('OpenFGA has no store')
  return { id, ...openFgaStore(openfga.url, () => id) }
}
