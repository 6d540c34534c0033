import { execFile } from 'node:child_process'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Part } from '@toolplane/dev-env/boot/part'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { prepareApiserver, startEtcd } from '@toolplane/dev-env/programs/kubernetes'
import { KubeClient, pathOf, resourceTypes } from '@toolplane/kube'
import { splitKey } from '@toolplane/model'
import { retry } from 'es-toolkit'

// The benchmark runs bundled, so paths are found from the checkout, where both it and the tests are run.
export const crdDirectory = join(process.cwd(), 'deploy/crds')
export const rolesFile = join(process.cwd(), 'deploy/helm/toolplane/files/roles.yaml')
export const classFile = join(process.cwd(), 'deploy/helm/toolplane/files/gateway-class.yaml')
export const agenticLayerCrds = join(process.cwd(), '../shared/oracles/crds/agentic-layer')

export const gatewayNamespaces = ['tool-gateway', 'default']
const accounts = ['operator', 'status-writer']
const userOf = (account: string) => `system:serviceaccount:toolplane:${account}`

export const namespaceManifest = (name: string) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name },
})

function binding(role: string, names: string[], namespace?: string) {
  return {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name: role, namespace },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
    subjects: names.map((name) => ({ kind: 'ServiceAccount', namespace: 'toolplane', name })),
  }
}

const installation = [
  ...['toolplane', 'tool-gateway'].map(namespaceManifest),
  ...accounts.map((name) => ({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name, namespace: 'toolplane' },
  })),
  ...accounts.map((name) => binding(`toolplane-${name}`, [name])),
  binding('toolplane-leases', accounts, 'toolplane'),
  ...gatewayNamespaces.map((namespace) => binding('toolplane-gateways', ['operator'], namespace)),
]

export interface Call {
  verb: string
  resource: string
  subresource?: string
  name?: string
  code?: number
}

/** A real apiserver with the shipped roles bound to two service accounts, and no CRDs yet. */
export async function startCluster(dir: string) {
  const teardown = new Teardown()
  return teardown.guard(async () => {
    const etcd = teardown.keep(await startEtcd({ dir: join(dir, 'etcd'), onProgress: console.error }))
    const [auditPolicy, auditLog] = [join(dir, 'audit.json'), join(dir, 'audit.log')]
    const rules = [{ level: 'Metadata', users: accounts.map(userOf) }]
    const omitStages = ['RequestReceived', 'ResponseStarted']
    await writeFile(
      auditPolicy,
      JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages, rules }),
    )
    const prepared = await prepareApiserver({
      dir: join(dir, 'apiserver'),
      etcdUrl: etcd.url,
      args: [`--audit-policy-file=${auditPolicy}`, `--audit-log-path=${auditLog}`],
      onProgress: console.error,
    })
    const apiserver = await teardown.keep(new Part('kube-apiserver', prepared.start)).start()
    const admin = new KubeClient(prepared.kubeconfig, 'test')
    teardown.add(() => admin.close())

    /** As the administrator. Gives what it printed. */
    async function kubectl(args: string[], input = ''): Promise<string> {
      const flags = ['--kubeconfig', prepared.kubeconfig, '--cache-dir', join(dir, 'cache')]
      const running = promisify(execFile)(prepared.kubectl, [...flags, ...args])
      running.child.stdin?.on('error', () => {}).end(input)
      return (await running).stdout
    }
    const apply = (items: object[]) =>
      // kubectl checks a List itself, and more strictly than the apiserver does.
      kubectl(
        ['apply', '--validate=false', '-f', '-'],
        JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
      )

    await kubectl(['apply', '-f', rolesFile])
    await apply(installation)
    const tokens: Record<string, string> = {}
    for (const name of accounts) tokens[name] = await kubectl(['create', 'token', name, '-n', 'toolplane'])
    const path = (kind: keyof typeof resourceTypes, key: string) => pathOf(resourceTypes[kind], splitKey(key))

    return {
      apiserver,
      port: prepared.port,
      kubeconfig: prepared.kubeconfig,
      admin,
      path,
      kubectl,
      apply,
      kubeconfigOf: (account: string, serverPort?: number) =>
        prepared.writeKubeconfig(`${account}-${serverPort ?? ''}`, String(tokens[account]).trim(), {
          namespace: 'toolplane',
          serverPort,
        }),
      async installCrds(...directories: string[]) {
        await kubectl(['apply', '--server-side', ...directories.flatMap((directory) => ['-f', directory])])
        // kubectl fails at once on a CRD so new that its conditions are still null.
        const shouldRetry = (error: unknown) => String(error).includes('accessor error')
        const wait = () => kubectl(['wait', '--for=condition=Established', '--timeout=120s', 'crd', '--all'])
        await retry(wait, { retries: 100, delay: 100, shouldRetry })
      },
      /** What the two services have asked of the apiserver, from its audit log, apart from their leases. */
      async calls(): Promise<Call[]> {
        const lines = (await readFile(auditLog, 'utf8')).split('\n').slice(0, -1)
        return lines
          .map((line) => JSON.parse(line))
          .map(({ verb, objectRef, responseStatus }) => ({ verb, ...objectRef, code: responseStatus?.code }))
          .filter(({ resource }) => resource !== 'leases')
      },
      stop: teardown.stop,
    }
  })
}
