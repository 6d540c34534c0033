// A task's id reaches the client with its tool's name and its caller's seal, so no bridge has to remember a task.
import {
  type JsonNode,
  type McpResponseResult,
  mcpErrorCodes,
  outlineJson,
  type SessionOwner,
  type Struct,
  sealSession,
  sourceOf,
} from '@toolplane/gateway-protocol'
import { decisionReasons, shortHash } from '@toolplane/model'
import { attempt, sortBy } from 'es-toolkit'
import { Deadline } from '../decision/deadline.ts'
import { type SessionKeys, unsealSession } from './session-keys.ts'

export interface Task {
  tool: string
  /** As the upstream knows it. */
  id: string
}

/** Whose call of what a result answers. */
export type TaskOrigin = [owner: SessionOwner, fingerprint: string, tool: string]

/** For the result hook. It goes with every call, and one string costs the least to carry. */
export const carryOrigin = (origin: TaskOrigin): Struct => ({ taskOrigin: JSON.stringify(origin) })

/** Another upstream may give the same id to another's task. */
const taskKey = (ownerKey: string, fingerprint: string) => shortHash(`task ${ownerKey} ${fingerprint}`)

export function unsealTask(ownerKey: string, fingerprint: string, sealed: string): Task | undefined {
  const packed = unsealSession(taskKey(ownerKey, fingerprint), sealed)
  if (!packed) return undefined
  const [tool, id] = JSON.parse(Buffer.from(packed, 'base64url').toString())
  return { tool, id }
}

// MCP 2026-07-28 has the first, and 2025-11-25 all three.
const idPaths = [['taskId'], ['task', 'taskId'], ['_meta', 'io.modelcontextprotocol/related-task', 'taskId']]

function taskIdsIn(text: string): JsonNode[] {
  const [, root] = attempt(() => outlineJson(text, 3, 'note'))
  const found = idPaths.flatMap(
    (path) => path.reduce((node, key) => node?.members?.get(key), root ?? undefined) ?? [],
  )
  return found.filter(({ start }) => text[start] === '"')
}

export type SealTasks = (result: Buffer, carried: unknown) => Promise<McpResponseResult>

export const taskSealer =
  (sessionKey: SessionKeys, deadlineSeconds: number): SealTasks =>
  async (result, carried) => {
    const origin = (carried as Struct | undefined)?.taskOrigin
    // The proxy writes each result anew, so the key has this one spelling.
    if (typeof origin !== 'string' || !result.includes('"taskId"')) return { pass: true }
    let text = result.toString()
    const nodes = taskIdsIn(text)
    if (nodes.length === 0) return { pass: true }
    const [owner, fingerprint, tool]: TaskOrigin = JSON.parse(origin)
    const key = await sessionKey(owner, new Deadline(deadlineSeconds))
    if (!key) return { error: { code: mcpErrorCodes.unknown, reason: decisionReasons.check_failed } }
    for (const node of sortBy(nodes, [({ start }) => -start])) {
      const packed = Buffer.from(`[${JSON.stringify(tool)},${sourceOf(text, node)}]`).toString('base64url')
      const sealed = sealSession(taskKey(key, fingerprint), packed)
      text = `${text.slice(0, node.start)}"${sealed}"${text.slice(node.end)}`
    }
    return { mutated: Buffer.from(text) }
  }
