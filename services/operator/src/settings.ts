import { kubeSettings } from '@toolplane/kube'
import * as fields from '@toolplane/model/fields'
import { serviceSecret, setting } from '@toolplane/service-kit'
import { z } from 'zod'

const namespaces = setting.list.pipe(z.array(fields.namespaceName))

export const operatorSettings = z.object({
  ...kubeSettings,
  TOOLPLANE_API: setting.url.describe("The route service's API."),
  TOOLPLANE_SERVICE_SECRET: serviceSecret,
  TOOLPLANE_GATEWAY_NAMESPACES: namespaces
    .prefault('tool-gateway')
    .describe('The only namespaces whose ToolGateways are run, and whose GatewayPolicies count.'),
  TOOLPLANE_SERVER_ID_NAMESPACES: namespaces
    .prefault('')
    .describe('The namespaces whose RoutePolicies may claim any `serverId`, and not only `<namespace>.*`.'),
  TOOLPLANE_IMAGE: z.string().describe("Toolplane's image, for the gateway agent."),
  TOOLPLANE_PROXY_IMAGE: z
    .string()
    .default('cr.agentgateway.dev/agentgateway:v1.5.0')
    .describe('The image of agentgateway.'),
  TOOLPLANE_IMAGE_PULL_SECRETS: setting.list
    .prefault('')
    .describe('The pull secrets for those images, which each gateway namespace must have.'),
  TOOLPLANE_GATEWAY_REPLICAS: setting.count
    .prefault('2')
    .describe("A new gateway's replicas. Scaling its Deployment afterwards is left alone."),
  TOOLPLANE_GATEWAY_SECRET: fields.objectName
    .default('toolplane-gateway')
    .describe('A Secret in each gateway namespace, with SESSION_KEY, NATS_USER and NATS_PASSWORD.'),
  TOOLPLANE_GATEWAY_NATS_URL: z
    .string()
    .regex(/^[^@]*$/, 'must hold no credentials, since it is written into Deployments')
    .describe("Where gateways' pods reach NATS."),
  TOOLPLANE_GATEWAY_CA_CONFIGMAP: fields.objectName
    .optional()
    .describe(
      'A ConfigMap in each gateway namespace, whose `ca.crt` its agents trust for NATS and the issuer.',
    ),
  TOOLPLANE_GATEWAY_CLUSTER_KEYS: setting.flag
    .prefault('false')
    .describe(
      "Gives gateway agents their service account's token, to fetch the keys of an `inCluster` issuer with.",
    ),
  TOOLPLANE_BRIDGE_ADDRESS: setting.address.describe("Where gateways' pods reach the authz bridge."),
  TOOLPLANE_TOOLSET_ADDRESS: setting.address
    .optional()
    .describe("Where gateways' pods reach the toolset-server. Without it they serve no Toolsets."),
  TOOLPLANE_BROKER_ADDRESS: setting.address
    .optional()
    .describe(
      "Where gateways' pods reach the token broker. Their Secret then needs TOOLPLANE_BROKER_SECRET.",
    ),
})

export type OperatorSettings = z.output<typeof operatorSettings>
