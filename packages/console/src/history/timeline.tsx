import { useInfiniteQuery } from '@tanstack/react-query'
import type { HistoryEntry, HistoryQuery } from '@toolplane/client'
import { groupBy } from 'es-toolkit'
import { useAsOf } from '../data/address.ts'
import { present } from '../data/query-client.ts'
import { useSession } from '../session/session.ts'
import { HeldStill } from '../ui/held-still.tsx'
import { PageLink } from '../ui/links.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Name, Time } from '../ui/text.tsx'
import { ObjectChanges } from './object-changes.tsx'
import { RevisionActions } from './revision-actions.tsx'

function Revision({ changes, route }: { changes: HistoryEntry[]; route?: string }) {
  const { revision, time, actor, reason } = changes[0] as HistoryEntry
  const asOf = Number(useAsOf() ?? Infinity)
  return (
    <li className={revision > asOf ? 'later' : undefined} aria-current={revision === asOf || undefined}>
      <article className="card stack tight" aria-label={`Revision ${revision}`}>
        <div className="spread">
          <div>
            <h2>
              <span className="muted">#{revision}</span> <bdi>{reason ?? 'No reason given'}</bdi>
            </h2>
            <div className="row muted">
              <Name>{actor}</Name> <Time>{time}</Time>
              {revision > asOf && <span className="tag">later than this view</span>}
            </div>
          </div>
          <div className="row">
            <PageLink
              className="button quiet"
              to={`/routes${route ? `/${route}` : ''}`}
              params={{ asOf: revision }}
            >
              View as of this
            </PageLink>
            <RevisionActions revision={revision} changes={changes} route={route} />
          </div>
        </div>
        <ObjectChanges changes={changes} first={3} />
      </article>
    </li>
  )
}

export function Timeline({ filter }: { filter: HistoryQuery }) {
  const { client } = useSession()
  const query = useInfiniteQuery({
    queryKey: [present, 'history', filter],
    queryFn: ({ pageParam: cursor, signal }) => client.history({ ...filter, cursor, signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    // Or the pointer could come to hold an answer from an earlier visit.
    gcTime: 0,
  })
  return (
    <Loaded query={query}>
      {({ pages }) => {
        const entries = pages.flatMap(({ items }) => items)
        const revisions = Object.entries(groupBy(entries, ({ revision }) => `#${revision}`))
        if (entries.length === 0)
          return (
            <Empty title="No changes match">
              {filter.actor && 'By takes a whole subject, such as user:alice.'}
            </Empty>
          )
        return (
          <HeldStill rows={revisions} keyOf={([key]) => key}>
            {(shown, pointing) => (
              <>
                <ol className="timeline" {...pointing}>
                  {shown.map(([key, changes]) => (
                    <Revision key={key} changes={changes} route={filter.route} />
                  ))}
                </ol>
                {query.hasNextPage && (
                  <button
                    type="button"
                    className="more"
                    disabled={query.isFetchingNextPage}
                    // A key may press it while the pointer rests on the list.
                    onClick={() => query.fetchNextPage().then(pointing.onPointerLeave)}
                  >
                    Show older
                  </button>
                )}
              </>
            )}
          </HeldStill>
        )
      }}
    </Loaded>
  )
}
