import { access } from 'node:fs/promises'
import { operator } from '@toolplane/operator'
import { statusWriter } from '@toolplane/status-writer'
import type { Booted } from './boot/boot.ts'
import { servicePart } from './boot/context.ts'
import { DevError } from './dev-error.ts'

/** What the operator needs to know of a booted Toolplane. */
export const operatorEnvironment = ({
  endpoints,
  context: { environment },
}: Pick<Booted, 'endpoints' | 'context'>) => ({
  TOOLPLANE_API: endpoints.api,
  TOOLPLANE_IMAGE: environment.TOOLPLANE_IMAGE || 'toolplane',
  TOOLPLANE_GATEWAY_NATS_URL:
    environment.TOOLPLANE_GATEWAY_NATS_URL || endpoints.nats.replace(/\/\/[^,]*@/g, '//'),
  TOOLPLANE_GATEWAY_NAMESPACES: environment.TOOLPLANE_GATEWAY_NAMESPACES || 'tool-gateway,default',
  // The local proxies serve, and a pod could not reach this machine's loopback.
  TOOLPLANE_GATEWAY_REPLICAS: environment.TOOLPLANE_GATEWAY_REPLICAS || '0',
})

/** Adds the operator and the status writer. They wait for whatever the cluster lacks, and say so in the log. */
export async function joinCluster(booted: Booted, kubeconfig: string): Promise<void> {
  const { context } = booted
  const environment = { ...operatorEnvironment(booted), TOOLPLANE_KUBECONFIG: kubeconfig }
  try {
    await access(kubeconfig)
    await context.teardown.keep(servicePart(context, operator, environment)).start()
    await context.teardown.keep(servicePart(context, statusWriter, environment)).start()
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new DevError(`cannot use --kubeconfig ${kubeconfig}: ${(error as Error).message.split('\n')[0]}`)
  }
}
