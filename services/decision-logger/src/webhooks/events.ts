import type { DecisionGap } from '@toolplane/api'
import {
  type AccessRequest,
  type AccessRequestSpec,
  mapTexts,
  maskText,
  type Revision,
  shortHash,
} from '@toolplane/model'
import type { LogEntry } from '@toolplane/store/queries/decisions-follow'

/** A CloudEvent. Its id is the same each time that it is sent, and never another's, even after a restore. */
export interface WebhookEvent<Data = unknown> {
  specversion: '1.0'
  type: string
  source: string
  id: string
  time: string
  datacontenttype: 'application/json'
  data: Data
}

export type RequestData = AccessRequestSpec & { id: string; namespace: string }

export const typeOf = (name: string) => `dev.toolplane.${name}.v1`

const event = <Data>(name: string, id: string, time: string, data: Data): WebhookEvent<Data> => ({
  specversion: '1.0',
  type: typeOf(name),
  source: '/toolplane/decision-logger',
  id,
  time,
  datacontenttype: 'application/json',
  data: mapTexts(data, maskText),
})

/** Without a `bridge`, retention took the decisions before they were sent. */
export const gapEvent = (position: number, gap: DecisionGap) =>
  event('gap', `gap-${shortHash(`${position} ${gap.bridge} ${gap.from}`)}`, gap.from, gap)

export const logEvent = (entry: LogEntry): WebhookEvent =>
  'gap' in entry
    ? gapEvent(entry.position, entry.gap)
    : event('decision', entry.decision.id, entry.decision.time, entry.decision)

/** One for each request that the revision makes or closes. */
export const requestEvents = ({ id, time, changes }: Revision): WebhookEvent<RequestData>[] =>
  changes.flatMap(({ kind, namespace, name, before, after }) => {
    if (kind !== 'AccessRequest' || !after) return []
    const { spec } = after as AccessRequest
    if (spec.state === (before as AccessRequest | undefined)?.spec.state) return []
    return event('request', `${id}-${name}`, time.toISOString(), { id: name, namespace, ...spec })
  })

/** It holds no text of a user's, so an endpoint that works has no reason to refuse it. */
export const refusedEvent = ({ id, type, time }: WebhookEvent, status: number) =>
  event('refused', `${id}-refused`, time, { id, type, status })
