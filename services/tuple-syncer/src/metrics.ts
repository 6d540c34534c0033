import { Counter, type Registry } from 'prom-client'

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
})

export type SyncerMetrics = ReturnType<typeof createMetrics>
