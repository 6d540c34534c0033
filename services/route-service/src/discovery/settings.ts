import { defaultNamespace, splitKey } from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { setting } from '@toolplane/service-kit'
import { z } from 'zod'

export const discoverySettings = {
  TOOLPLANE_DISCOVERY_URLS: setting.list
    .pipe(z.array(fields.httpUrl))
    .prefault('')
    .describe('Admin endpoints of other agentgateways to discover targets from, separated by commas.'),
  TOOLPLANE_CAIPE_TARGETS_URL: fields.httpUrl
    .optional()
    .describe("CAIPE's target API. With it, each of its targets is kept as a route."),
  TOOLPLANE_CAIPE_TARGETS_TOKEN: z
    .string()
    .regex(/^[\x21-\x7e]+$/, 'must be printable ASCII with no space')
    .optional()
    .describe('The bearer for that API.'),
  TOOLPLANE_CAIPE_POLL_SECONDS: setting.seconds
    .max(86_400)
    .prefault('5')
    .describe('How often that API is asked.'),
  TOOLPLANE_CAIPE_NAMESPACE: fields.namespaceName.default(defaultNamespace).describe('Where its routes go.'),
  TOOLPLANE_CAIPE_GATEWAY: z
    .string()
    .transform(splitKey)
    .pipe(z.object({ namespace: fields.namespaceName, name: fields.objectName }))
    .optional()
    .describe('Their gateway, as namespace/name. Default: the default gateway.'),
}
