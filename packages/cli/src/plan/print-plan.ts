import type { PlanResult } from '@toolplane/api'
import { diffLines } from '../audit/show.ts'
import { print } from '../terminal/output.ts'
import { describe, warnOfSkipped } from '../writing.ts'
import {
  type Effect,
  gainsOf,
  lossesOf,
  noEffect,
  shortfallsOf,
  toolsetChangesOf,
  undoneOf,
} from './plan-parts.ts'
import { printNotes } from './sort-notes.ts'

const section = (heading: string, lines: string[]): string[] =>
  lines.length === 0 ? [] : ['', heading, ...lines.map((line) => `  ${line}`)]

export function effectLines(plan: Effect): string[] {
  const lines = [...section('Gains:', gainsOf(plan)), ...section('Loses:', lossesOf(plan))]
  if (plan.access.truncated) lines.push('', ...shortfallsOf(plan))
  return lines.length > 0 ? lines : ['', noEffect]
}

export function printPlan(plan: PlanResult): void {
  const { changes } = plan
  warnOfSkipped(plan)
  print(changes.flatMap((change) => [`${change.action} ${describe(change)}`, ...diffLines(change.diff)]))
  print(changes.length === 0 ? 'Nothing would change.' : effectLines(plan))
  print(section('Undoes changes of:', undoneOf(plan)))
  print(section('Toolsets:', toolsetChangesOf(plan)))
  printNotes(plan, 'warnings')
}
