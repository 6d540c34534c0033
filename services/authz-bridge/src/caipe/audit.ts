import { hash, randomUUID } from 'node:crypto'
import type { TupleKey } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import type { DecisionMetrics } from '../decision/metrics.ts'
import { startOutbox } from '../decision/outbox.ts'
import type { CaipeSettings } from './settings.ts'

export interface Finding {
  /** Starts with `OK` or `DENY`. */
  code: string
  about: Omit<TupleKey, 'user'> & { user?: string }
}

export interface Audited {
  sub?: string
  correlationId: string
  /** Absent when OpenFGA was not asked. */
  durationMs?: number
}

export interface Audit {
  record(request: Audited, findings: Finding[]): void
  stop(): Promise<void>
}

function toEvent(settings: CaipeSettings, request: Audited, { code, about }: Finding): string {
  const { user, relation, object } = about
  const target = object.startsWith('mcp_gateway:') ? 'mcp' : object.slice(object.indexOf(':') + 1)
  return JSON.stringify({
    audit_event_id: randomUUID(),
    ts: new Date().toISOString().replace('Z', '000+00:00'),
    type: 'openfga_rebac',
    tenant_id: settings.TENANT_ID,
    subject_hash: `sha256:${hash('sha256', `${settings.AUDIT_SUBJECT_SALT}:${request.sub ?? 'anonymous'}`)}`,
    action: `${target}#${relation}`,
    outcome: code.startsWith('OK') ? 'allow' : 'deny',
    reason_code: code,
    correlation_id: request.correlationId,
    component: 'agent_gateway',
    resource_ref: `${user ? `${user} ` : ''}${relation} ${object}`,
    pdp: request.durationMs === undefined ? 'agent_gateway' : 'openfga',
    source: 'openfga_authz_bridge',
    duration_ms: Math.round((request.durationMs ?? 0) * 100) / 100,
  })
}

/** Writes CAIPE's audit events to stderr, and posts them to its audit service. */
export function startAudit(settings: CaipeSettings, metrics: DecisionMetrics, log: Logger): Audit {
  const service = settings.AUDIT_LOG_BACKEND === 'service' ? settings.AUDIT_SERVICE_URL : undefined
  const outbox = service
    ? startOutbox({
        task: 'post audit events',
        log,
        onDropped: metrics.dropped,
        prepare:
          ({ items, count }) =>
          async () => {
            const response = await fetch(`${service.replace(/\/+$/, '')}/v1/audit/events`, {
              method: 'POST',
              headers: { 'content-type': 'application/json' },
              body: `{"events":[${items}]}`,
              signal: AbortSignal.timeout(2000),
            })
            await response.body?.cancel()
            if (response.ok) return
            const err = new Error(`the audit service answered ${response.status}`)
            if (response.status >= 500 || response.status === 429) throw err
            // Sent again, the batch would be refused again, and hold up all that follow.
            metrics.dropped(count)
            log.warn({ err }, 'audit events were refused')
          },
      })
    : undefined
  return {
    record(request, findings) {
      const events = findings.map((finding) => toEvent(settings, request, finding))
      process.stderr.write(`${events.join('\n')}\n`)
      for (const event of events) outbox?.add(event)
    },
    stop: async () => outbox?.stop(),
  }
}
