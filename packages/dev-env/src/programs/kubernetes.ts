import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Agent, fetch } from 'undici'
import { answersOk, type Child, startChild, untilAnswering } from '../child.ts'
import { printedBy } from '../install/describe.ts'
import { type FindOptions, findProgram } from '../install/find-program.ts'
import { condaForge } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'
import { freePort, loopback, loopbackUrl } from '../ports.ts'

const version = '1.34.3'
// The first with sidecar containers.
const oldestVersion = '1.29.0'

const etcdProgram: Program = {
  command: 'etcd',
  version: '3.4.16',
  oldestVersion: '3.4.0',
  describe: printedBy(['--version']),
  sources: [condaForge('etcd=3.4.16')],
}

const apiserverProgram: Program = {
  command: 'kube-apiserver',
  version,
  oldestVersion,
  describe: printedBy(['--version']),
  sources: [condaForge(`kubernetes-server=${version}`)],
}

const kubectlProgram: Program = {
  command: 'kubectl',
  version,
  oldestVersion,
  describe: printedBy(['version', '--client']),
  sources: [condaForge(`kubernetes-client=${version}`)],
}

export const kubernetesPrograms = [etcdProgram, apiserverProgram, kubectlProgram]

/** For throwaway data: it does not wait for the disk. */
export async function startEtcd(options: FindOptions & { dir: string }): Promise<Child & { url: string }> {
  const [url, peerUrl] = [loopbackUrl(await freePort()), loopbackUrl(await freePort())]
  const child = startChild(await findProgram(etcdProgram, options), [
    ...['--data-dir', options.dir, '--unsafe-no-fsync'],
    ...['--listen-client-urls', url, '--advertise-client-urls', url],
    ...['--listen-peer-urls', peerUrl, '--initial-advertise-peer-urls', peerUrl],
    ...['--initial-cluster', `default=${peerUrl}`],
  ])
  await untilAnswering('etcd', child, () => answersOk(`${url}/health`))
  return { ...child, url }
}

export interface ApiserverOptions extends FindOptions {
  dir: string
  etcdUrl: string
  args?: string[]
}

/** A kube-apiserver with RBAC, and no controllers or nodes. `start` may be called again after a stop. */
export async function prepareApiserver(options: ApiserverOptions) {
  const { dir, etcdUrl, args = [] } = options
  const [apiserver, kubectl] = [
    await findProgram(apiserverProgram, options),
    await findProgram(kubectlProgram, options),
  ]
  const port = await freePort()
  const [keyFile, tokenFile] = [join(dir, 'signing.key'), join(dir, 'tokens.csv')]
  const adminToken = randomBytes(16).toString('hex')
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  await mkdir(dir, { recursive: true, mode: 0o700 })
  await writeFile(keyFile, privateKey.export({ type: 'sec1', format: 'pem' }))
  await writeFile(tokenFile, `${adminToken},admin,1,system:masters\n`)

  /** Gives the file's path. */
  async function writeKubeconfig(
    name: string,
    token: string,
    { namespace = 'default', serverPort = port } = {},
  ) {
    const cluster = {
      server: `https://${loopback}:${serverPort}`,
      'certificate-authority': join(dir, 'apiserver.crt'),
    }
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
      'current-context': name,
    }
    const file = join(dir, `${name}.kubeconfig`)
    await writeFile(file, JSON.stringify(config))
    return file
  }
  const kubeconfig = await writeKubeconfig('admin', adminToken)

  async function isReady(): Promise<boolean> {
    const dispatcher = new Agent({ connect: { ca: await readFile(join(dir, 'apiserver.crt')) } })
    const headers = { authorization: `Bearer ${adminToken}` }
    return fetch(`https://${loopback}:${port}/readyz`, {
      dispatcher,
      headers,
      signal: AbortSignal.timeout(10_000),
    })
      .then(({ ok }) => ok)
      .finally(() => dispatcher.destroy())
  }

  async function start(): Promise<Child> {
    const flags = [
      `--etcd-servers=${etcdUrl}`,
      `--bind-address=${loopback}`,
      `--advertise-address=${loopback}`,
      `--secure-port=${port}`,
      `--cert-dir=${dir}`,
      `--token-auth-file=${tokenFile}`,
      `--service-account-key-file=${keyFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-cluster-ip-range=10.96.0.0/16',
      '--authorization-mode=RBAC',
      '--endpoint-reconciler-type=none',
      '--disable-admission-plugins=ServiceAccount',
    ]
    // On SIGTERM it would wait for every watch to end.
    const child = startChild(apiserver, [...flags, ...args], { stopSignal: 'SIGKILL' })
    await untilAnswering('kube-apiserver', child, isReady, 180_000)
    return child
  }
  return { port, kubectl, kubeconfig, writeKubeconfig, start }
}
