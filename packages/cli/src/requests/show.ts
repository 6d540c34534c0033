import type { AccessRequestAnswer, OwnTool } from '@toolplane/client'
import { describeTool, isGlob } from '@toolplane/model/schemaless'
import type { ClientFlags } from '../connection.ts'
import { columns, print, printData } from '../terminal/output.ts'

const requesterOf = ({ requester, displayName }: AccessRequestAnswer): string =>
  displayName && !requester.endsWith(`:${displayName}`) ? `${requester} (${displayName})` : requester

const stateOf = ({ state, breakGlass }: AccessRequestAnswer): string => (breakGlass ? 'break-glass' : state)

export const requestTable = (requests: AccessRequestAnswer[]): string[] =>
  columns([
    ['ID', 'STATE', 'REQUESTER', 'ROUTE', 'TOOLS', 'FOR', 'REASON'],
    ...requests.map((one) => [
      one.id,
      stateOf(one),
      requesterOf(one),
      one.route,
      one.tools.join(','),
      one.duration,
      one.reason,
    ]),
  ])

export const ownToolTable = (tools: OwnTool[]): string[] =>
  columns([['ROUTE', 'TOOL', 'STATE'], ...tools.map((one) => [one.route, describeTool(one), one.state])])

function endingOf({ until, revoked }: AccessRequestAnswer): string {
  if (!until) return ''
  if (revoked) return ' Its grant was revoked.'
  return Date.parse(until) > Date.now() ? ` Its grant ends at ${until}.` : ' Its grant has ended.'
}

function outcomeOf(request: AccessRequestAnswer): string {
  const { id, state, lapsesAt, breakGlass, closedBy, comment } = request
  if (state === 'pending') return `Request ${id} waits for an approver until ${lapsesAt}.`
  const how = breakGlass ? ' by breaking the glass' : closedBy ? ` by ${closedBy}` : ''
  const ending = endingOf(request)
  return `Request ${id} ${state === 'lapsed' ? 'has' : 'was'} ${state}${how}${comment ? ` (${comment})` : ''}.${ending}`
}

function planLines({ plan, obstacle, duration }: AccessRequestAnswer): string[] {
  if (obstacle) return [`It cannot be approved: ${obstacle}.`]
  if (!plan) return []
  const others = plan.others.map((entry) =>
    isGlob(entry)
      ? `any other tool that matches "${entry}"`
      : `${entry}, which is not a known tool of the route`,
  )
  const gains = [...plan.tools, ...others].map((gain) => `  ${gain}`)
  if (gains.length === 0) return ['They would gain nothing that they do not have.']
  return [`Gains, for ${duration} from approval (until ${plan.until}, if that is now):`, ...gains]
}

export function printRequest(request: AccessRequestAnswer): void {
  const { tools, route, duration, reason } = request
  print([
    `${requesterOf(request)} asked for ${tools.join(', ')} on ${route}, for ${duration}.`,
    `Reason: ${reason}`,
    outcomeOf(request),
    ...planLines(request),
  ])
}

export const printOutcome = async (request: AccessRequestAnswer, { output }: ClientFlags): Promise<void> =>
  output ? printData(request, output) : print(outcomeOf(request))
