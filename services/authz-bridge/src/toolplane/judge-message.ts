import { type Action, type DecisionReason, toReadApp, toSeeStartupAnswer } from '@toolplane/model'
import type { Message } from '../request/read-message.ts'
import type { Verdicts } from './source.ts'
import type { Task } from './task-ids.ts'

export interface Ruling {
  reason: DecisionReason
  verdicts: Verdicts
  /** The tool whose call the message was judged as. */
  tool?: string
  /** It is allowed, but nothing in the upstream's answer would be for this caller. */
  empty?: boolean
}

type Ask = (actions: Action[]) => Promise<Verdicts>

const ruling = (verdicts: Verdicts, tool?: string): Ruling => ({
  reason: verdicts.reasons[0] ?? 'check_failed',
  verdicts,
  tool,
})

const toolsOfApp = ({ apps = [] }: Verdicts, uri: string): string[] =>
  apps.flatMap(([tool, app]) => (app === uri ? tool : []))

async function judgeApp(uri: string, ask: Ask): Promise<Ruling> {
  const asResource = await ask(toReadApp([], uri))
  const tools = toolsOfApp(asResource, uri)
  if (tools.length === 0) return ruling(asResource)
  const verdicts = await ask(toReadApp(tools, uri))
  // The catalog may have changed between the two decisions.
  const still = new Set(toolsOfApp(verdicts, uri))
  const tool = tools.find((name, position) => verdicts.reasons[position] === 'allowed' && still.has(name))
  return { reason: tool ? 'allowed' : (verdicts.reasons.at(-1) ?? 'check_failed'), verdicts, tool }
}

/** Puts a message as the access rule's actions. `task` is the one that it names, if that is the caller's own. */
export async function judgeMessage(message: Message, task: Task | undefined, ask: Ask): Promise<Ruling> {
  switch (message.kind) {
    case 'call':
      return ruling(await ask([message]), message.tool)
    case 'task': {
      if (task) return ruling(await ask([task]), task.tool)
      const toConnect = ruling(await ask(['session']))
      return toConnect.reason === 'allowed' ? { ...toConnect, reason: 'unknown_task' } : toConnect
    }
    case 'app':
      return judgeApp(message.uri, ask)
    case 'startup': {
      const verdicts = await ask(['startup', toSeeStartupAnswer(message.method)])
      return { ...ruling(verdicts), empty: verdicts.reasons[1] !== 'allowed' }
    }
    default:
      return ruling(await ask([message.about ?? message.kind]))
  }
}
