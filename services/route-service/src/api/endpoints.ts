import { agentContextEndpoint } from './agent-context.ts'
import { applyEndpoint } from './apply.ts'
import { objectEndpoints } from './objects.ts'
import { revisionEndpoints } from './revisions.ts'

export const endpoints = [applyEndpoint, objectEndpoints, revisionEndpoints, agentContextEndpoint]
