import type { Resource } from '@toolplane/client'
import { Badge } from '../ui/text.tsx'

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

export function upstreamOf({ spec }: Resource<'ToolRoute'>): string | undefined {
  const { external, toolServerRef } = spec?.upstream ?? {}
  return toolServerRef ? `ToolServer ${toolServerRef.name}` : external?.url
}
