import { eventually } from './eventually.ts'
import { manifest } from './manifests.ts'
import type { Stack } from './stack.ts'

export const fileTool = (name: string, properties: string[], readOnlyHint: boolean) => ({
  name,
  inputSchema: { type: 'object', properties: Object.fromEntries(properties.map((key) => [key, {}])) },
  annotations: { readOnlyHint },
})

export const fileTools = [
  fileTool('read_file', ['path', 'limit'], true),
  fileTool('read_many', ['paths'], true),
  fileTool('write_file', ['path', 'content'], false),
  fileTool('copy_file', ['path', 'destination'], false),
]

export const under = (...directories: string[]) => ({ path: { under: directories } })

/** Until the route's catalog is there, and what follows from it is in force. */
export async function untilToolsCount(stack: Stack, key: string) {
  await eventually(async () => !!(await stack.get('ToolRoute', key)).status.tools)
  await stack.apply(manifest('ToolRoute', key, (await stack.get('ToolRoute', key)).spec))
}
