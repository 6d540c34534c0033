import { catalogReadEndpoints } from '../catalog/read-endpoints.ts'
import { catalogWriteEndpoints } from '../catalog/write-endpoints.ts'
import { clusterEndpoints } from '../cluster/endpoint.ts'
import { decisionEndpoints } from '../decision-log/endpoints.ts'
import { discoveryEndpoints } from '../discovery/endpoints.ts'
import { streamEndpoints } from '../events/endpoints.ts'
import { healthEndpoint } from '../health/endpoint.ts'
import { replicasEndpoint } from '../rollout/replicas-endpoint.ts'
import { agentContextEndpoint } from './agent-context.ts'
import { applyEndpoint } from './apply.ts'
import { auditEndpoints } from './audit.ts'
import { objectEndpoints } from './objects.ts'
import { revisionEndpoints } from './revisions.ts'

export const endpoints = [
  clusterEndpoints,
  applyEndpoint,
  catalogReadEndpoints,
  catalogWriteEndpoints,
  healthEndpoint,
  decisionEndpoints,
  discoveryEndpoints,
  streamEndpoints,
  objectEndpoints,
  revisionEndpoints,
  replicasEndpoint,
  ...auditEndpoints,
  agentContextEndpoint,
]
