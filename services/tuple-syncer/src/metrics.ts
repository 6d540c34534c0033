import { Counter, Gauge, type Registry } from 'prom-client'

export const createMetrics = (registry: Registry) => ({
  edits: new Counter({
    name: 'toolplane_tuple_edits_total',
    help: 'Tuples written to or deleted from OpenFGA.',
    labelNames: ['action'],
    registers: [registry],
  }),
  drift: new Counter({
    name: 'toolplane_tuple_drift_total',
    help: 'Tuples found to differ from what the syncer had written.',
    registers: [registry],
  }),
  scanned: new Gauge({
    name: 'toolplane_drift_scan_timestamp_seconds',
    help: 'When the latest scan for drift began, of those whose repairs are in force.',
    registers: [registry],
  }),
})

export type SyncerMetrics = ReturnType<typeof createMetrics>
