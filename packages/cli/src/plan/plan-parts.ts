// What a plan says, sorted for a reader. The terminal and a pull request's comment both show these parts.
import type { AccessItem, PlanResult, RevisionSummary } from '@toolplane/api'
import { describeTool, someOf } from '@toolplane/model/schemaless'
import { groupBy, sortBy } from 'es-toolkit'
import { describe } from '../writing.ts'
import { messagesOf } from './sort-notes.ts'

export type Effect = Pick<PlanResult, 'access' | 'warnings'>

function holderOf({ subject, agent, client, route, only, except }: AccessItem): string {
  const how = [client && `with a token of client ${client}`, agent && `through agent:${agent}`]
  return [subject, ...how, describeTool({ tool: `on ${route}`, only, except })].filter(Boolean).join(' ')
}

const accessLines = (items: AccessItem[]): string[] =>
  Object.entries(groupBy(items, holderOf)).map(
    ([who, held]) => `${who}: ${held.map(({ tool }) => tool).join(', ')}`,
  )

export const gainsOf = (plan: Effect) => [...accessLines(plan.access.gained), ...messagesOf(plan, 'gains')]

export const lossesOf = (plan: Effect) => [...accessLines(plan.access.lost), ...messagesOf(plan, 'losses')]

export const noEffect = 'No one gains anything, or loses a known tool.'

/** What to say of a plan whose lists the API has cut. */
export const shortfallsOf = ({ access: { truncated, subjects } }: Effect): string[] => [
  ...(truncated ? ['There may be more gains and losses than a plan lists; plan a smaller part.'] : []),
  ...(subjects ? [`Subjects: at least ${subjects.gained} gain, and ${subjects.lost} lose.`] : []),
]

export const toolsetChangesOf = ({ toolsets = [] }: PlanResult): string[] =>
  toolsets.flatMap(({ toolset, joined, left }) => [
    ...joined.map((route) => `${route} joins ${toolset}`),
    ...left.map((route) => `${route} leaves ${toolset}`),
  ])

/** A line for each revision. People's come first. */
export function undoneOf({ changes }: PlanResult): string[] {
  const pairs = changes.flatMap((change) => (change.undoes ?? []).map((made) => ({ made, change })))
  const revisions = Object.values(groupBy(pairs, ({ made }) => `${made.revision} ${made.actor}`)).map(
    (group) => ({
      ...(group[0]?.made as RevisionSummary),
      objects: group.map(({ change }) => describe(change)),
    }),
  )
  return sortBy(revisions, [
    ({ actor }) => (actor.startsWith('user') ? 0 : 1),
    ({ revision }) => -revision,
  ]).map(
    ({ revision, actor, time, reason, objects }) =>
      `revision ${revision} by ${actor} at ${time}${reason ? ` (${JSON.stringify(reason)})` : ''}: ${someOf(objects)}`,
  )
}
