// A plan lists prompts and resources by their granted entries, and a grant of the whole route has none.
import { contents, entriesIn, MultiMap, someOf } from '@toolplane/model'
import type { Sides } from './access-change.ts'
import { askersOf, describeAsker } from './askers.ts'
import { contentCover, termsIn } from './holdings.ts'
import type { Afford, Reach } from './reach.ts'
import { type Asker, expand } from './route-access.ts'

/** In comparisons: about what it takes to work out what one asker holds on both sides. */
const askerCost = 10

/** Empty unless the asker had the whole route, and no longer has all of its prompts and resources. */
function lossOf([before, after]: Sides, asker: Asker, afford: Afford): string {
  const had = afford(askerCost) && before.standing(asker)
  if (!had || !before.passes('other', asker, had)) return ''
  const has = after.standing(asker)
  // Through an agent only its use can be news: the subject's grants and the agent's are each reported by themselves.
  if (had.agents && (has || !after.standing({ subject: asker.subject }))) return ''
  const own = has?.own ?? []
  const lost = contents.flatMap((content) => {
    const kept = entriesIn(termsIn(own), content)
    if (!afford(kept.length) || contentCover(own, content)('*')) return []
    return kept.length > 0 ? `all ${content} but ${someOf(kept)}` : `all ${content}`
  })
  return lost.join(', and ')
}

/** Who loses prompts and resources with a whole route. It yields nothing where it may pause. */
export function* contentLosses(
  routes: Iterable<Sides>,
  reach: Reach,
  afford: Afford,
): Generator<string | undefined> {
  const routesByLoss = new MultiMap<string>()
  for (const sides of routes) {
    const [before] = sides
    const losers = new MultiMap<string>()
    for (const holder of askersOf(before, reach)) {
      // Holders first, so that a team that keeps the route costs one comparison, whatever its size.
      for (const subject of lossOf(sides, holder, afford)
        ? expand(before.moment.world, holder.subject)
        : []) {
        const loss = lossOf(sides, { ...holder, subject }, afford)
        if (loss) losers.add(loss, describeAsker({ ...holder, subject }))
        yield
      }
      if (!afford(0)) break
      yield
    }
    for (const loss of losers.keys())
      routesByLoss.add(`${someOf([...losers.get(loss)].sort())} will lose ${loss}`, before.key)
  }
  for (const loss of routesByLoss.keys()) yield `on ${someOf([...routesByLoss.get(loss)])}, ${loss}`
}
