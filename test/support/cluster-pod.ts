import { join } from 'node:path'
import { answersOk, startChild, untilAnswering } from '@toolplane/dev-env/child'
import { freePort, loopback, loopbackUrl } from '@toolplane/dev-env/ports'
import { startLocalGateway } from '@toolplane/local-gateway'
import { builtCommand } from './command.ts'
import { testLog } from './log.ts'
import { agentgatewayBin } from './shared.ts'
import { temporaryDirectory } from './temporary-directory.ts'

/**
 * Does a kubelet's job for a gateway's pod: runs each container's arguments and environment, in order.
 * Mounts become a directory, and the pod's own ports free ones on loopback. Gives the URL behind the Service.
 */
export async function runGatewayPod(stack, deployment, service, secret: Record<string, string>) {
  const {
    initContainers: [agent],
    containers: [proxy],
  } = deployment.spec.template.spec
  const root = await temporaryDirectory()
  const ports = new Map<string, number>()
  for (const port of ['4000', '9090', '15020', '15021']) ports.set(port, await freePort())
  const local = (container, text: string) => {
    if (container.volumeMounts.some(({ mountPath }) => text.startsWith(mountPath))) return join(root, text)
    const port = ports.get(/^(?:0\.0\.0\.0:|127\.0\.0\.1:)?(\d+)$/.exec(text)?.[1])
    return port ? `${text.includes(':') ? `${loopback}:` : ''}${port}` : text
  }
  const envOf = (container) =>
    Object.fromEntries(
      container.env.map(({ name, value = '', valueFrom }) => [
        name,
        valueFrom ? secret[valueFrom.secretKeyRef.key] : local(container, value),
      ]),
    )
  const argsOf = (container) => container.args.map((arg) => local(container, arg))

  const env = { ...envOf(agent), TOOLPLANE_PROXY_MARKER_PORT: String(await freePort()) }
  const sidecar = stack.keep(startChild(process.execPath, [builtCommand, ...argsOf(agent)], { env }))
  const passes =
    ({ httpGet }) =>
    () =>
      answersOk(loopbackUrl(ports.get(String(httpGet.port))) + httpGet.path)
  await untilAnswering('the agent', sidecar, passes(agent.startupProbe))
  if (agentgatewayBin) {
    const child = stack.keep(
      startChild(agentgatewayBin, argsOf(proxy), { env: envOf(proxy), stopSignal: 'SIGKILL' }),
    )
    await untilAnswering('the proxy', child, passes(proxy.readinessProbe))
  } else stack.keep(await startLocalGateway({ configFile: argsOf(proxy).at(-1), log: testLog }))
  await untilAnswering('the agent', sidecar, passes(agent.readinessProbe))

  const target = proxy.ports.find(({ name }) => name === service.spec.ports[0].targetPort)
  return loopbackUrl(ports.get(String(target.containerPort)))
}
