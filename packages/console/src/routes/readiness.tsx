import type { Resource } from '@toolplane/client'
import { someOf } from '@toolplane/model/schemaless'
import { upperFirst } from 'es-toolkit'
import { CopyButton } from '../ui/copy.tsx'
import { Badge, reveal } from '../ui/text.tsx'

/** Absent in the past, since status is not stored. */
export const readinessOf = ({ status }: Resource) => status.conditions.find(({ type }) => type === 'Ready')

export function faultOf(object: Resource) {
  const ready = readinessOf(object)
  return ready?.status === 'True' ? undefined : ready
}

export function Readiness({ object }: { object: Resource }) {
  if (!readinessOf(object)) return <span className="muted">Not recorded</span>
  return faultOf(object) ? <Badge tone="bad">Not ready</Badge> : <Badge tone="good">Ready</Badge>
}

export function WhyNotReady({ object, otherwise }: { object: Resource; otherwise?: string }) {
  const fault = faultOf(object)
  if (!fault) return <span className="muted">{otherwise}</span>
  return (
    <span className="wraps">
      <strong>{fault.reason}</strong> {fault.message}
    </span>
  )
}

/** What stands under the title of a route or a Toolset. */
export function Summary({ object }: { object: Resource }) {
  const { status, metadata } = object
  const url = status.publicUrl ?? status.url
  return (
    <div className="row">
      {readinessOf(object) && <Readiness object={object} />}
      {metadata.manager !== 'api' && <span className="tag">managed by {metadata.manager}</span>}
      {status.rateLimits?.map((limit) => (
        <span key={JSON.stringify(limit)} className="tag">
          {limit.calls} per {limit.per} by {limit.by ?? 'caller'}
          {limit.tools && ` on ${reveal(someOf(limit.tools))}`}
        </span>
      ))}
      {url && <code>{url}</code>}
      {url && <CopyButton text={url} label="URL" />}
    </div>
  )
}

export function Fault({ object }: { object: Resource }) {
  const fault = faultOf(object)
  return (
    fault && (
      <div className="notice bad">
        <strong>{fault.reason}</strong>
        <p>{upperFirst(fault.message)}</p>
      </div>
    )
  )
}

export function upstreamOf({ spec }: Resource<'ToolRoute'>): string | undefined {
  const { external, toolServerRef } = spec?.upstream ?? {}
  return toolServerRef ? `ToolServer ${toolServerRef.name}` : external?.url
}
