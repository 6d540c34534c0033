import { type Bus, decisionStream, ensureStream, publishDecisions } from '@toolplane/events'
import { type CallResult, type DecisionBatch, type DecisionRecord, limits } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { v7 as uuidv7 } from 'uuid'
import type { DecisionMetrics } from '../decision/metrics.ts'
import { type Outbox, startOutbox } from '../decision/outbox.ts'

const textFields = ['caller', 'displayName', 'agent', 'route', 'method', 'tool'] as const
const mostGroups = 50

/** Postgres takes no NUL. The copy lets go of the long text, which a slice would keep alive. */
function fit(text: string): string {
  if (text.length > limits.toolNameLength)
    return fit(Buffer.from(text.slice(0, limits.toolNameLength)).toString())
  return (text.includes('\0') ? text.replaceAll('\0', '\uFFFD') : text).toWellFormed()
}

/** Changes the record, which no one else holds. */
function fitted(record: DecisionRecord): DecisionRecord {
  if (record.groups.length > 0) record.groups = record.groups.slice(0, mostGroups).map(fit)
  for (const field of textFields) record[field] &&= fit(record[field])
  return record
}

export interface DecisionLog extends Outbox<DecisionRecord> {
  addResult(result: CallResult): void
}

export function startDecisionLog(
  bus: Bus,
  bridge: string,
  metrics: DecisionMetrics,
  log: Logger,
): DecisionLog {
  let dropped: DecisionBatch['dropped']
  const since = Date.now()
  let numbered = 0
  const withStream = (publish: () => Promise<void>) => () =>
    publish().catch(() => ensureStream(bus, decisionStream).then(publish))
  const outbox = startOutbox({
    task: 'publish decisions',
    log,
    heartbeatMs: 1000,
    onDropped(count) {
      metrics.dropped(count)
      dropped ??= { id: uuidv7(), count: 0, from: Date.now(), to: 0 }
      dropped.count += count
      dropped.to = Date.now()
    },
    prepare({ items, count, sealedAt, last }) {
      const heading = { bridge, dropped }
      const progress = { since, before: numbered, through: sealedAt, last }
      dropped = undefined
      numbered += count
      return withStream(() =>
        publishDecisions(bus, { ...heading, progress: { ...progress, sentAt: Date.now() } }, items),
      )
    },
  })
  // Apart, so that they take no room from decisions and have no part in their numbering.
  const results = startOutbox({
    task: 'publish the results of calls',
    log,
    onDropped: metrics.dropped,
    prepare: ({ items }) =>
      withStream(() => publishDecisions(bus, { bridge, decisions: [] }, items, 'results')),
  })
  return {
    add: (record) => outbox.add(JSON.stringify(fitted(record))),
    addResult: (result) => results.add(JSON.stringify(result)),
    stop: async () => void (await Promise.all([outbox.stop(), results.stop()])),
  }
}
