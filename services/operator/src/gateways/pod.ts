import { defaultCredentialsDirectory, keyOf } from '@toolplane/model'
import { formatAddress } from '@toolplane/service-kit'
import type { Watched } from '../cluster.ts'
import { namesOf } from '../ownership.ts'
import type { OperatorSettings } from '../settings.ts'

export interface Metadata {
  labels?: Record<string, string>
  annotations?: Record<string, string>
}

export interface GatewaySpec {
  env?: { name: string; valueFrom?: { secretKeyRef?: { name?: string } } }[]
  envFrom?: { secretRef?: { name?: string } }[]
  commonMetadata?: Metadata
  podMetadata?: Metadata
}

const proxyDirectory = '/var/run/toolplane'
const configFile = `${proxyDirectory}/config.json`

const caDirectory = '/etc/toolplane/ca'
const ports = { mcp: 4000, monitoring: 9090, stats: 15020, readiness: 15021 }
const statsAddress = `127.0.0.1:${ports.stats}`
const readinessAddress = `0.0.0.0:${ports.readiness}`

/** agentgateway lets these override its file. Stating them keeps `envFrom` from opening or redirecting it. */
const pinnedProxyEnv = {
  ADMIN_ADDR: 'off',
  XDS_ADDRESS: '',
  LOCAL_XDS_PATH: configFile,
  STATS_ADDR: statsAddress,
  READINESS_ADDR: readinessAddress,
}

/** On SIGTERM the proxy takes calls until its Service has dropped it, and then lets them finish. `env` may differ. */
const drainEnv = { CONNECTION_MIN_TERMINATION_DEADLINE: '10s', CONNECTION_TERMINATION_DEADLINE: '45s' }
const terminationGracePeriodSeconds = 60

export const reservedEnvNames = [...Object.keys(pinnedProxyEnv), 'SESSION_KEY']

const envOf = (values: Record<string, string>) =>
  Object.entries(values).map(([name, value]) => ({ name, value }))

const fromSecret = (secret: string, key: string, optional: boolean) => ({
  name: key,
  valueFrom: { secretKeyRef: { name: secret, key, optional } },
})

const probe = (path: string, port: number) => ({ httpGet: { path, port }, periodSeconds: 2 })

const securityContext = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
}

/** Only the agent mounts it. Every service account may read the cluster's keys, so it needs no role. */
const clusterKeys = {
  name: 'cluster-keys',
  mountPath: '/var/run/secrets/kubernetes.io/serviceaccount',
  projected: {
    sources: [{ serviceAccountToken: { path: 'token' } }, { configMap: { name: 'kube-root-ca.crt' } }],
  },
}

const sharedMount = { name: 'proxy-config', mountPath: proxyDirectory }

/** The gateway's `env` is the proxy's alone, so it can neither read the agent's password nor send it elsewhere. */
export function podSpecOf(settings: OperatorSettings, gateway: Watched<GatewaySpec>, credentials: string[]) {
  const secret = settings.TOOLPLANE_GATEWAY_SECRET
  const ca = settings.TOOLPLANE_GATEWAY_CA_CONFIGMAP
  const toolsets = settings.TOOLPLANE_TOOLSET_ADDRESS
  const broker = settings.TOOLPLANE_BROKER_ADDRESS
  const secretKeys = ['NATS_USER', 'NATS_PASSWORD', ...(broker ? ['TOOLPLANE_BROKER_SECRET'] : [])]
  const agentVolumes = [
    // A policy that named the agent's own Secret could have its password sent to an upstream.
    ...credentials
      .filter((secretName) => secretName !== secret)
      .map((secretName, index) => ({
        name: `credentials-${index}`,
        mountPath: `${defaultCredentialsDirectory}/${secretName}`,
        secret: { secretName, optional: true },
      })),
    ...(ca ? [{ name: 'ca', mountPath: caDirectory, configMap: { name: ca } }] : []),
    ...(settings.TOOLPLANE_GATEWAY_CLUSTER_KEYS ? [clusterKeys] : []),
  ]

  const agent = {
    name: 'gateway-agent',
    image: settings.TOOLPLANE_IMAGE,
    args: ['serve', 'gateway-agent'],
    // A sidecar: the proxy starts only when this has, and it answers only when it has written the proxy's file.
    // It is stopped after the proxy, whose streams and keyed calls pass through it.
    restartPolicy: 'Always',
    startupProbe: { ...probe('/healthz', ports.monitoring), failureThreshold: 60 },
    readinessProbe: probe('/readyz', ports.monitoring),
    env: [
      ...envOf({
        TOOLPLANE_GATEWAY: keyOf(namesOf(gateway)),
        TOOLPLANE_PROXY_DIR: proxyDirectory,
        TOOLPLANE_PROXY_PORT: String(ports.mcp),
        TOOLPLANE_PROXY_STATS_ADDRESS: statsAddress,
        TOOLPLANE_PROXY_READINESS_ADDRESS: readinessAddress,
        TOOLPLANE_BRIDGE_ADDRESS: formatAddress(settings.TOOLPLANE_BRIDGE_ADDRESS),
        ...(toolsets && { TOOLPLANE_TOOLSET_ADDRESS: formatAddress(toolsets) }),
        ...(broker && { TOOLPLANE_BROKER_ADDRESS: formatAddress(broker) }),
        TOOLPLANE_MONITORING_ADDRESS: `0.0.0.0:${ports.monitoring}`,
        NATS_URL: settings.TOOLPLANE_GATEWAY_NATS_URL,
        ...(ca && { NODE_EXTRA_CA_CERTS: `${caDirectory}/ca.crt` }),
      }),
      ...secretKeys.map((key) => fromSecret(secret, key, true)),
    ],
    ports: [{ name: 'monitoring', containerPort: ports.monitoring }],
    volumeMounts: [
      sharedMount,
      ...agentVolumes.map(({ name, mountPath }) => ({ name, mountPath, readOnly: true })),
    ],
    resources: { requests: { cpu: '20m', memory: '128Mi' } },
    securityContext,
  }

  const ownEnv = gateway.spec?.env ?? []
  const proxy = {
    name: 'agentgateway',
    image: settings.TOOLPLANE_PROXY_IMAGE,
    args: ['-f', configFile],
    readinessProbe: probe('/healthz/ready', ports.readiness),
    env: [
      ...envOf(drainEnv).filter(({ name }) => !ownEnv.some((own) => own.name === name)),
      ...ownEnv,
      ...envOf(pinnedProxyEnv),
      fromSecret(secret, 'SESSION_KEY', false),
    ],
    envFrom: gateway.spec?.envFrom,
    ports: [{ name: 'mcp', containerPort: ports.mcp }],
    volumeMounts: [{ ...sharedMount, readOnly: true }],
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
    securityContext,
  }

  return {
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds,
    // A Service called toolplane-proxy would otherwise set TOOLPLANE_PROXY_PORT.
    enableServiceLinks: false,
    // One user for both, since the agent's files are private.
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      fsGroup: 65532,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    imagePullSecrets: settings.TOOLPLANE_IMAGE_PULL_SECRETS.map((name) => ({ name })),
    initContainers: [agent],
    containers: [proxy],
    volumes: [
      { name: sharedMount.name, emptyDir: { medium: 'Memory' } },
      ...agentVolumes.map(({ mountPath: _, ...volume }) => volume),
    ],
  }
}
