import type { Judgement } from '@toolplane/fga/judge'
import type { Action, Apps, DecisionRecord } from '@toolplane/model'
import type { Deadline } from '../decision/deadline.ts'
import type { Question } from './question.ts'

export interface Verdicts extends Judgement, Pick<DecisionRecord, 'groups' | 'revision'> {
  /** Why an action is out of its bounds. */
  problem?: string
  /** On a pinned route, the approved digests that these verdicts went by. */
  pins?: ReadonlyMap<string, string>
  /** The same for prompts. */
  promptPins?: ReadonlyMap<string, string>
  /** The tools that name each MCP App, as of these verdicts. Only the index has them. */
  apps?: Apps
}

/** Gives nothing when access changed meanwhile, so that what it read may belong to no one revision. */
export type Source = (
  question: Question,
  actions: Action[],
  deadline: Deadline,
) => Promise<Verdicts | undefined>
