import { agentContextEndpoint } from './access/agent-context.ts'
import { defaultToolsetEndpoint } from './access/default-toolset.ts'
import { explainEndpoints } from './access/explain.ts'
import { identityEndpoint } from './access/identity.ts'
import { reportEndpoints } from './access/report.ts'
import { sourcesEndpoint } from './access/sources.ts'
import { gridEndpoint, whatCanEndpoints, whoCanEndpoints } from './access/who-and-what.ts'
import { catalogReadEndpoints } from './catalog/read-endpoints.ts'
import { catalogWriteEndpoints } from './catalog/write-endpoints.ts'
import { clusterEndpoints } from './cluster/endpoint.ts'
import { decisionEndpoints } from './decision-log/endpoints.ts'
import { discoveryEndpoints } from './discovery/endpoints.ts'
import { streamEndpoints } from './events/endpoints.ts'
import { healthEndpoint } from './health/endpoint.ts'
import { readTokenEndpoint } from './health/read-token.ts'
import { historyEndpoints } from './history/endpoint.ts'
import { exportEndpoint } from './history/export-state.ts'
import { rollbackEndpoint } from './history/rollback.ts'
import { undoEndpoint } from './history/undo.ts'
import { linkEndpoints } from './links/endpoints.ts'
import { ownAccessEndpoints } from './me/access-endpoints.ts'
import { ownExplainEndpoints } from './me/explain-endpoints.ts'
import { applyEndpoint } from './objects/apply.ts'
import { objectEndpoints } from './objects/endpoints.ts'
import { offboardEndpoint } from './objects/offboard.ts'
import { requestEndpoints } from './requests/endpoints.ts'
import { replicasEndpoint } from './rollout/replicas-endpoint.ts'
import { revisionEndpoints } from './rollout/revision-endpoints.ts'

export const endpoints = [
  clusterEndpoints,
  applyEndpoint,
  catalogReadEndpoints,
  catalogWriteEndpoints,
  healthEndpoint,
  readTokenEndpoint,
  decisionEndpoints,
  discoveryEndpoints,
  streamEndpoints,
  objectEndpoints,
  revisionEndpoints,
  replicasEndpoint,
  historyEndpoints,
  rollbackEndpoint,
  undoEndpoint,
  exportEndpoint,
  explainEndpoints,
  whoCanEndpoints,
  whatCanEndpoints,
  gridEndpoint,
  sourcesEndpoint,
  reportEndpoints,
  requestEndpoints,
  offboardEndpoint,
  ownAccessEndpoints,
  ownExplainEndpoints,
  identityEndpoint,
  defaultToolsetEndpoint,
  agentContextEndpoint,
  linkEndpoints,
]
