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
import { decisionReasons, limits, shortHash } from '@toolplane/model'
import { attempt } from 'es-toolkit'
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

/** Only the result's own id. One further in may be what a tool has repeated of its caller's, and so anyone's task. */
function taskIdIn(text: string): JsonNode | undefined {
  const [, root] = attempt(() => outlineJson(text, 1, 'note'))
  const node = root?.members?.get('taskId')
  return node && text[node.start] === '"' ? node : undefined
}

export type SealTasks = (result: Buffer, carried: unknown) => Promise<McpResponseResult>

export const taskSealer =
  (sessionKey: SessionKeys, deadlineSeconds: number): SealTasks =>
  async (result, carried) => {
    const origin = (carried as Struct | undefined)?.taskOrigin
    // The proxy writes each result anew, so the key has this one spelling.
    if (typeof origin !== 'string' || !result.includes('"taskId"')) return { pass: true }
    // Other routes' decisions wait while it is read. One so large is a finished task's, whose caller has its id.
    if (result.length > limits.probeBytes) return { pass: true }
    const text = result.toString()
    const node = taskIdIn(text)
    if (!node) return { pass: true }
    const [owner, fingerprint, tool]: TaskOrigin = JSON.parse(origin)
    const key = await sessionKey(owner, new Deadline(deadlineSeconds))
    if (!key) return { error: { code: mcpErrorCodes.unknown, reason: decisionReasons.check_failed } }
    const packed = Buffer.from(`[${JSON.stringify(tool)},${sourceOf(text, node)}]`).toString('base64url')
    const sealed = sealSession(taskKey(key, fingerprint), packed)
    return { mutated: Buffer.from(`${text.slice(0, node.start)}"${sealed}"${text.slice(node.end)}`) }
  }
