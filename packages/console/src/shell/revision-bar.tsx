import { ChevronLeft, ChevronRight } from 'lucide-react'
import { setParams, useAsOf } from '../data/address.ts'
import { useLiveUpdates } from '../data/live-updates.ts'
import { useLatestRevision, useViewedRevision } from '../data/queries.ts'
import { useCan, useSession } from '../session/session.ts'
import { ExactParam } from '../ui/field.tsx'
import { PanelLink } from '../ui/links.tsx'
import { Badge, Time } from '../ui/text.tsx'

/** Says which moment the console shows, and moves it. */
export function RevisionBar() {
  const connected = useLiveUpdates(useSession().client)
  const asOf = useAsOf()
  const { data: latest = 0 } = useLatestRevision()
  const { data: viewed } = useViewedRevision()
  const can = useCan()
  const { namespaces } = useSession().identity
  const edits = can('editor') || namespaces.some(({ namespace }) => can('editor', namespace))
  const shown = Number(asOf ?? latest)
  const step = (by: number) => () => setParams({ asOf: shown + by > latest ? undefined : shown + by })
  return (
    <aside className={`revision-bar spread ${asOf ? 'past' : ''}`} aria-label="Revision">
      <div className="row" role="status">
        {asOf ? (
          <>
            <strong>As of revision {asOf}</strong>
            {viewed && <Time>{viewed.time}</Time>}
            <span>Read-only</span>
          </>
        ) : connected ? (
          <Badge tone="good">Live</Badge>
        ) : (
          <Badge tone="warn">Reconnecting; this may be out of date</Badge>
        )}
      </div>
      <div className="row">
        {asOf && edits && (
          <PanelLink className="button" panel="rollback" args={{ to: asOf }}>
            Roll back to here
          </PanelLink>
        )}
        {asOf && (
          <button type="button" onClick={() => setParams({ asOf: undefined })}>
            Back to now
          </button>
        )}
        <div className="row">
          {' '}
          <button
            type="button"
            className="quiet"
            aria-label="Earlier revision"
            disabled={!(shown > 1)}
            onClick={step(-1)}
          >
            <ChevronLeft />
          </button>
          <ExactParam name="asOf" label="As of revision" example={`${latest} (now)`} />
          <button
            type="button"
            className="quiet"
            aria-label="Later revision"
            disabled={!asOf}
            onClick={step(1)}
          >
            <ChevronRight />
          </button>
        </div>
      </div>
    </aside>
  )
}
