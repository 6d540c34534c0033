import { checksOf } from '@toolplane/fga/requirements'
import {
  compileEntries,
  type DecisionReason,
  everyUser,
  formatSubject,
  groupSubjects,
  type IndexedRequests,
  isAmongEveryUser,
  isCuredByRequest,
  isGlob,
  limits,
  mcpObject,
  parseSubject,
  perObject,
  requestAddress,
  subjectObject,
} from '@toolplane/model'
import type { Deadline } from '../decision/deadline.ts'
import type { Lease } from './lease.ts'
import type { Question } from './question.ts'
import type { Refusal } from './refusal-error.ts'

const matcherOf = perObject(({ tools }: { tools: string[] }) => compileEntries(tools))
const covers = (listing: { tools: string[] }, tool: string) => matcherOf(listing)(tool).length > 0

const requestersOf = perObject(({ requesters }: IndexedRequests['offers'][number]) => ({
  named: new Set(requesters),
  teams: requesters.flatMap((text) => {
    const subject = parseSubject(text)
    return subject?.type === 'team' ? subjectObject(subject) : []
  }),
}))

export type RequestHints = ReturnType<typeof requestHints>

/** What a bridge says of requests for access. None of it bears on a verdict. */
export const requestHints = (lease: Pick<Lease, 'current' | 'lastIndex'>) => ({
  /** For a refusal of something that the caller may ask for. Without a lease or OpenFGA there is none. */
  async invitation(
    { server, caller }: Question,
    reason: DecisionReason,
    tool: string | undefined,
    deadline: Deadline,
  ): Promise<Pick<Refusal, 'remedy' | 'url' | 'requestable'> | undefined> {
    const leased = isCuredByRequest(reason) ? lease.current() : undefined
    const route = leased?.index.routes.get(mcpObject(server))
    const requests = route?.indexed.requests
    if (!leased || !route || !requests) return undefined
    const isAskable = (name: string) =>
      !isGlob(name) && name.length <= limits.globLength && route.exposure(name).state === 'exposed'
    if (tool !== undefined && !isAskable(tool)) return undefined

    const listed = requests.offers
      .filter((offer) => tool === undefined || covers(offer, tool))
      .map(requestersOf)
    const subject = formatSubject(caller)
    const own = [subject, ...groupSubjects(subject, caller.groups)]
    if (isAmongEveryUser(subject)) own.push(everyUser)
    if (!listed.some(({ named }) => own.some((one) => named.has(one)))) {
      const check = checksOf(subjectObject(caller))
      const checks = [...new Set(listed.flatMap(({ teams }) => teams))].map((team) => check('member', team))
      if (checks.length === 0 || caller.type === 'anonymous') return undefined
      const answers = await deadline.within(() => leased.answers.ask(checks)).catch((): boolean[] => [])
      if (!answers.includes(true)) return undefined
    }

    const key = route.indexed.route
    const url =
      requests.consoleUrl && requestAddress(requests.consoleUrl, key, tool === undefined ? [] : [tool])
    const how = url ? `by opening ${url}` : `with "toolplane request ${key} TOOL".`
    return { remedy: `You may ask for access ${how}`, url, requestable: true }
  },

  /** The request of the caller's own approving that covers an allowed call. */
  breakGlass({ server, caller }: Question, tool: string): string | undefined {
    const grants = lease.lastIndex()?.routes.get(mcpObject(server))?.indexed.requests?.breakGlass
    return grants?.find(
      (grant) => grant.subject === formatSubject(caller) && Date.now() < grant.until && covers(grant, tool),
    )?.id
  },
})
