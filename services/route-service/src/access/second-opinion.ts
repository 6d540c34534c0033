import type { Explanation } from '@toolplane/api'
import { actionOf, type ExplainQuestion, type RouteAccess } from '@toolplane/audit'
import { Checker } from '@toolplane/fga/checker'
import { storedLookups } from '@toolplane/fga/stored-lookups'
import { judgeStored } from '@toolplane/fga/stored-terms'
import {
  anonymous,
  anonymousCaller,
  boundsFault,
  type Caller,
  isCaller,
  parseSubject,
  type ResolvedRoute,
} from '@toolplane/model'
import type { Context } from '../context.ts'

type Opinion = NonNullable<Explanation['openFga']>

const timeoutMs = 10_000

/** The question as a bridge would have it. */
function asBridge(
  { config }: ResolvedRoute,
  open: boolean,
  { subject, groups = [], agent }: ExplainQuestion,
) {
  const caller = open ? anonymousCaller : ({ ...parseSubject(subject), groups } as Caller)
  return {
    server: config.serverId,
    fingerprint: config.fingerprint,
    caller,
    agent,
    exempt: open,
    needsLink: config.oauth && (true as const),
  }
}

function whyNotAsk(access: RouteAccess, { subject, tool, about }: ExplainQuestion): string | undefined {
  if (!isCaller(subject) && subject !== anonymous) return 'it is asked only about one caller'
  if (!access.admits(subject)) return 'the gateway refuses the request before that'
  if (tool !== undefined && !access.catalog()?.includes(tool)) return 'it holds only catalogued tools'
  if (about?.content === 'prompts' && access.route?.pinTools)
    return 'it does not hold which prompts are approved'
  return undefined
}

/** Puts a question about the present to OpenFGA, as a bridge without a lease would. */
export function createSecondOpinion({ settings, rollout, log }: Context) {
  const { OPENFGA_URL: url, OPENFGA_TOKEN: token, OPENFGA_STORE_NAME: storeName } = settings
  const checker = url ? new Checker({ url, token, timeoutMs }) : undefined
  const notAsked = (why: string): Opinion => ({
    status: 'not-asked',
    message: `OpenFGA was not asked: ${why}`,
  })

  async function ask(
    access: RouteAccess,
    question: ExplainQuestion,
    expected: Explanation,
  ): Promise<Opinion> {
    if (!checker) return notAsked('the route service has no OPENFGA_URL')
    if (!access.route) return notAsked('the route has no tuples')
    const why = whyNotAsk(access, question)
    if (why) return notAsked(why)
    const asked = asBridge(access.route, access.open, question)
    const action = actionOf(question)
    const pending = rollout.writtenThrough(expected.revision)
      ? ''
      : `; revision ${expected.revision} is still being written`
    try {
      const storeId = await checker.findStore(storeName)
      if (!storeId) throw new Error(`it has no store named ${storeName}`)
      const site = { checker, store: { storeId }, now: () => access.moment.now }
      const { reasons, bounds } = await judgeStored(asked, storedLookups(asked), [action ?? 'session'], site)
      const allowed = reasons[0] === 'allowed' && !(action && boundsFault(bounds?.[0] ?? {}, action))
      const verdict = `OpenFGA ${allowed ? 'allows' : 'refuses'} it`
      return allowed === expected.allowed
        ? { status: 'agrees', message: `${verdict} too` }
        : { status: 'disagrees', message: `${verdict}, which differs from what is declared${pending}` }
    } catch (error) {
      log.warn({ err: error }, 'OpenFGA did not answer for an explanation')
      return {
        status: 'unavailable',
        message: "OpenFGA did not answer; the route service's log has the cause",
      }
    }
  }

  return { ask, close: async () => checker?.close() }
}
