import { explainEndpoints } from '../access/explain.ts'
import { identityEndpoint } from '../access/identity.ts'
import { reportEndpoints } from '../access/report.ts'
import { gridEndpoint, whatCanEndpoints, whoCanEndpoints } from '../access/who-and-what.ts'
import { historyEndpoints } from '../history/endpoint.ts'
import { exportEndpoint } from '../history/export-state.ts'
import { rollbackEndpoint } from '../history/rollback.ts'

export const auditEndpoints = [
  historyEndpoints,
  rollbackEndpoint,
  exportEndpoint,
  explainEndpoints,
  whoCanEndpoints,
  whatCanEndpoints,
  gridEndpoint,
  reportEndpoints,
  identityEndpoint,
]
