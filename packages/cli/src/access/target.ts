import { locate, type NamespaceFlag } from '../arguments.ts'
import { Failure } from '../failure.ts'

export interface TargetFlags extends NamespaceFlag {
  agent?: string
}

/** What a grant opens. */
export type Target = { agent: string } | { namespace: string; name: string }

export function targetOf(route: string | undefined, flags: TargetFlags): Target {
  if (route !== undefined && flags.agent === undefined) return locate(route, flags)
  if (route === undefined && flags.agent !== undefined) return { agent: flags.agent.replace(/^agent:/, '') }
  throw new Failure('give either a route or --agent')
}
