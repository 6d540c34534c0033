import { readFile, writeFile } from 'node:fs/promises'

/** A kubeconfig with the rights of a service account in the release's namespace. */
export async function kubeconfigFor(cluster, account: string): Promise<string> {
  const config = JSON.parse(await readFile(cluster.kubeconfig, 'utf8'))
  config.users[0].user.token = (await cluster.kubectl(['create', 'token', account, '-n', 'tools'])).trim()
  config.contexts[0].context.namespace = 'tools'
  const file = `${cluster.kubeconfig}.${account}`
  await writeFile(file, JSON.stringify(config))
  return file
}
