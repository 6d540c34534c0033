import { kubeSettings } from '@toolplane/kube'
import * as fields from '@toolplane/model/fields'
import { setting } from '@toolplane/service-kit'
import { z } from 'zod'

const gatewayApiTarget = z.strictObject({
  toolGateway: z.string().regex(/^[^/]+\/[^/]+$/, 'must be namespace/name'),
  namespace: fields.namespaceName,
  gateway: fields.namespaceName,
  bridge: setting.address,
  toolsets: setting.address.optional(),
  url: setting.url,
})

export type GatewayApiTarget = z.output<typeof gatewayApiTarget>

export const gatewayApiSettings = {
  TOOLPLANE_GATEWAY_API: setting
    .json(gatewayApiTarget)
    .optional()
    .describe(
      'For gateway-api mode, as JSON: the `toolGateway` to serve, the `namespace` and name (`gateway`) of its Gateway, the Services there of the `bridge` and perhaps of the toolset-server (`toolsets`), as name:port, and the `url` at which clients reach it.',
    ),
  TOOLPLANE_KUBECONFIG: kubeSettings.TOOLPLANE_KUBECONFIG,
}
