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
  broker: z
    .strictObject({
      address: setting.address,
      secret: z.strictObject({ name: fields.objectName, key: z.string() }),
    })
    .optional(),
  url: setting.url,
})

export type GatewayApiTarget = z.output<typeof gatewayApiTarget>

export const gatewayApiSettings = {
  TOOLPLANE_GATEWAY_API: setting
    .json(gatewayApiTarget)
    .optional()
    .describe(
      "For gateway-api mode, as JSON: the `toolGateway` to serve, the `namespace` and name (`gateway`) of its Gateway, the Services there of the `bridge` and perhaps of the toolset-server (`toolsets`), as name:port, and the `url` at which clients reach it. For linked accounts, `broker` is `{address, secret: {name, key}}`: the token broker's Service, and where this gateway's secret for it is.",
    ),
  TOOLPLANE_KUBECONFIG: kubeSettings.TOOLPLANE_KUBECONFIG,
}
