import type { Teardown } from '@toolplane/dev-env/boot/teardown'
import { type Container, startMachine, untilOk } from './containers.ts'

const componentOf = (labels) => labels['app.kubernetes.io/component']

const workloadsOf = (release) => [...release.all('StatefulSet'), ...release.all('Deployment')]

/** As a kubelet reads a container: Secrets by key, `$(NAME)` and `$$`, and ConfigMaps as files. */
function containerOf(release, template, container, secrets): Container {
  const env = {}
  for (const { name, value, valueFrom } of container.env ?? []) {
    env[name] = valueFrom
      ? secrets[valueFrom.secretKeyRef.key]
      : value.replace(/\$\$|\$\((\w+)\)/g, (_, other) => (other ? env[other] : '$'))
    if (env[name] === undefined) throw new Error(`the Secret has nothing for ${name}`)
  }
  const mounts = container.volumeMounts ?? []
  const files = mounts.flatMap(({ name, mountPath }) => {
    const source = template.spec.volumes.find((volume) => volume.name === name)?.configMap?.name
    const data = release.all('ConfigMap').find(({ metadata }) => metadata.name === source)?.data ?? {}
    return Object.entries(data).map(([key, text]) => [`${mountPath}/${key}`, text])
  })
  return {
    ...container,
    pod: componentOf(template.metadata.labels),
    args: container.args ?? [],
    env,
    mounts: mounts.map(({ mountPath }) => mountPath),
    files: Object.fromEntries(files),
  }
}

/** Does the job of a cluster's nodes for a rendered release, with one replica of each pod. */
export async function startNode(teardown: Teardown, first, secrets: Record<string, string>) {
  const hosts = first
    .all('Service')
    .map(({ metadata, spec }) => [
      `${metadata.name}.${metadata.namespace}.svc.cluster.local`,
      componentOf(spec.selector),
    ])
  const pods = workloadsOf(first).map(({ metadata }) => componentOf(metadata.labels))
  const machine = await startMachine(teardown, Object.fromEntries(hosts), pods)
  const running = new Map<string, { stop(): Promise<void> }[]>()
  const templateOf = (release, pod: string) =>
    workloadsOf(release).find(({ metadata }) => componentOf(metadata.labels) === pod).spec.template

  const stop = (pod: string) => Promise.all(running.get(pod)?.map((container) => container.stop()) ?? [])

  /** Replaces the pod if it runs. `only` picks some of its containers. */
  async function start(pod: string, release = first, only = (_container) => true) {
    await stop(pod)
    running.set(pod, [])
    const template = templateOf(release, pod)
    const { initContainers = [], containers } = template.spec
    for (const given of [...initContainers, ...containers].filter(only)) {
      const container = containerOf(release, template, given, secrets)
      const isStep = initContainers.includes(given) && !given.restartPolicy
      if (isStep) await machine.runToEnd(container)
      else running.get(pod).push(await machine.start(container))
      if (given.restartPolicy) await untilOk(probeUrl(pod, given.startupProbe))
    }
  }

  const probeUrl = (pod: string, { httpGet }) => machine.url(pod, httpGet.port) + httpGet.path

  /** Waits for the readiness probes of Toolplane's own containers and OpenFGA's. */
  async function ready(pod: string) {
    const { initContainers = [], containers } = templateOf(first, pod).spec
    for (const { name, readinessProbe } of [...initContainers, ...containers])
      if (readinessProbe?.httpGet && name !== 'agentgateway') await untilOk(probeUrl(pod, readinessProbe))
  }

  async function startAll() {
    await start('postgres')
    await Promise.all(pods.filter((pod) => pod !== 'postgres').map((pod) => start(pod)))
    await Promise.all(pods.map(ready))
  }
  return { ...machine, start, stop, ready, startAll }
}
