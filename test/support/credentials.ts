import { mkdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { credentialsDirectory } from '@toolplane/dev-env/dev-directory'
import writeFileAtomic from 'write-file-atomic'
import { eventually } from './eventually.ts'
import type { Stack } from './stack.ts'

/** Puts a file where the stack's gateways read credentials, and gives its path. */
export async function putCredential(stack: Stack, file: string, value: string) {
  const path = join(credentialsDirectory(stack.context.dir), file)
  await mkdir(dirname(path), { recursive: true })
  await writeFileAtomic(path, value)
  return path
}

export const readiness = async (stack: Stack, route: string) => {
  const { reason, message } = (await stack.get('ToolRoute', route)).status.conditions.find(
    ({ type }) => type === 'Ready',
  )
  return `${reason}: ${message}`
}

export const untilReadiness = (stack: Stack, route: string, pattern: RegExp) =>
  eventually(async () => {
    const found = await readiness(stack, route)
    if (!pattern.test(found)) throw new Error(`${route} is at ${found}, and not at ${pattern}`)
  })
