import type { Resource } from '@toolplane/client'
import { upstreamFaultOf } from '@toolplane/client/caveats'
import { someOf } from '@toolplane/model/schemaless'
import { resourceKey } from '../data/queries.ts'
import { CopyButton } from '../ui/copy.tsx'
import { PageLink } from '../ui/links.tsx'
import { Badge, Name, reveal, Sentence, Wrappable } from '../ui/text.tsx'

/** Absent in the past, since status is not stored. */
export const readinessOf = ({ status }: Resource) => status.conditions.find(({ type }) => type === 'Ready')

/** Why it is not ready, or else why its upstream is of no use. */
export function faultOf(object: Resource) {
  const ready = readinessOf(object)
  return ready?.status === 'True' ? upstreamFaultOf(object) : ready
}

export const standings = {
  ready: { label: 'Ready', tone: 'good' },
  failing: { label: 'Upstream failing', tone: 'bad' },
  'not-ready': { label: 'Not ready', tone: 'bad' },
  unknown: { label: 'Unknown', tone: 'warn' },
} as const

export function standingOf(object: Resource): keyof typeof standings | undefined {
  const ready = readinessOf(object)
  if (ready?.status === 'True') return upstreamFaultOf(object) ? 'failing' : 'ready'
  return ready && (ready.status === 'False' ? 'not-ready' : 'unknown')
}

export function Readiness({ object }: { object: Resource }) {
  const standing = standingOf(object)
  if (!standing) return <span className="muted">Not recorded</span>
  const { label, tone } = standings[standing]
  return <Badge tone={tone}>{label}</Badge>
}

export function AwaitingApproval({ object }: { object: Resource }) {
  const count = object.status.awaitingApproval
  return (
    count && (
      <PageLink to={`/routes/${resourceKey(object)}/tools`} params={{ state: 'awaiting_approval' }}>
        <Badge tone="warn">{count.toLocaleString()} to approve</Badge>
      </PageLink>
    )
  )
}

export function WhyNotReady({ object, otherwise }: { object: Resource; otherwise?: string }) {
  const fault = faultOf(object)
  if (!fault)
    return (
      otherwise && (
        <span className="muted">
          <Wrappable>{otherwise}</Wrappable>
        </span>
      )
    )
  return (
    <span className="wraps">
      <strong>{fault.reason}</strong> <Wrappable>{fault.message}</Wrappable>
    </span>
  )
}

/** What stands under the title of a route or a Toolset. */
export function Summary({ object }: { object: Resource }) {
  const { status, metadata } = object
  const url = status.publicUrl ?? status.url
  return (
    <div className="row wrapping">
      {readinessOf(object) && <Readiness object={object} />}
      <AwaitingApproval object={object} />
      {metadata.manager !== 'api' && <span className="tag">managed by {metadata.manager}</span>}
      {status.rateLimits?.map((limit) => (
        <span key={JSON.stringify(limit)} className="tag">
          {limit.calls} per {limit.per} by {limit.by ?? 'caller'}
          {limit.tools && ` on ${reveal(someOf(limit.tools))}`}
        </span>
      ))}
      {url && (
        <span className="row">
          <Name>{url}</Name>
          <CopyButton text={url} label="URL" />
        </span>
      )}
    </div>
  )
}

export function Fault({ object }: { object: Resource }) {
  const fault = faultOf(object)
  return (
    fault && (
      <div className={`notice ${fault.status === 'Unknown' ? 'warn' : 'bad'}`}>
        <strong>{fault.reason}</strong>
        <p>
          <Sentence>{fault.message}</Sentence>
        </p>
      </div>
    )
  )
}

export function upstreamOf({ spec }: Resource<'ToolRoute'>): string | undefined {
  const { external, toolServerRef } = spec?.upstream ?? {}
  return toolServerRef ? `ToolServer ${toolServerRef.name}` : external?.url
}
