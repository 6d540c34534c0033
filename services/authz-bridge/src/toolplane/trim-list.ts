import {
  authzMetadataKey,
  type McpResponse,
  type McpResponseResult,
  mcpErrorCodes,
} from '@toolplane/gateway-protocol'
import { type DecisionReason, limits } from '@toolplane/model'
import { attempt } from 'es-toolkit'
import pTimeout from 'p-timeout'
import { Deadline } from '../decision/deadline.ts'
import { toolListReader } from '../request/tool-list.ts'
import { carriedQuestion } from './carried-question.ts'
import type { ChangedTools } from './changed-tools.ts'
import type { Decide } from './decide.ts'
import type { LaterPages } from './later-pages.ts'
import { tellAdministrator } from './refusal-error.ts'
import type { ReportSighting } from './sightings.ts'
import type { Verdicts } from './source.ts'
import type { WithholdList } from './withhold-list.ts'

export interface TrimOptions {
  decide: Decide
  deadlineSeconds: number
  changed: ChangedTools
  laterPages: LaterPages
  reportSighting: ReportSighting
  withhold: WithholdList
}

// The proxy gives this hook ten seconds.
const refreshWaitMs = 8000

/** Leaves in a list exactly the tools that a call would be let through to. */
export function listTrimmer({
  decide,
  deadlineSeconds,
  changed,
  laterPages,
  reportSighting,
  withhold,
}: TrimOptions) {
  const readList = toolListReader()

  return async ({ metadata, result }: McpResponse): Promise<McpResponseResult> => {
    const started = performance.now()
    const question = carriedQuestion.safeParse(metadata[authzMetadataKey]).data
    let verdicts: Verdicts | undefined

    const refuse = (reason: DecisionReason, problem?: string, remedy?: string) =>
      withhold({ method: 'tools/list', started, question, verdicts }, { reason, problem, remedy })
    const unreadable = (problem = "The upstream's list cannot be read.") =>
      refuse('unreadable_request', problem, tellAdministrator)

    if (!question) return refuse('no_identity')
    if (result.length > limits.probeBytes) return unreadable(`The list is over ${limits.probeBytes} bytes.`)
    const [error, list] = attempt(() => readList(result))
    if (!list) return unreadable(error instanceof RangeError ? error.message : undefined)

    const later = question.refresh ? [] : await laterPages(question, list.names)
    const names = [...list.names, ...later.map(({ name }) => name)]
    // The upstream may have taken its time, so what admitted the request is checked again.
    verdicts = await decide(
      question,
      ['list', ...names.map((tool) => ({ tool }))],
      new Deadline(deadlineSeconds),
    )
    const { reasons, pins } = verdicts
    const [admission = 'check_failed', ...tools] = reasons
    if (admission !== 'allowed') return refuse(admission)
    const [, definitions] = attempt(() => (pins ? list.definitions() : []))
    if (!definitions) return unreadable()
    if (pins) changed.compare(question.server, pins, definitions)

    const reported = reportSighting(question, list, pins)
    if (question.refresh) {
      // It gets no tools, since the verdicts would be old by the time that the catalog has answered.
      if (await pTimeout(reported, { milliseconds: refreshWaitMs, fallback: () => false }))
        return { mutated: Buffer.from(list.keepingVerified(() => false)) }
      return {
        error: {
          code: mcpErrorCodes.resourceExhausted,
          reason: 'the catalog has not taken this list; try again',
        },
      }
    }
    const refused = changed.on(question.server)
    const keep = (position: number) => tools[position] === 'allowed' && !refused?.has(names[position] ?? '')
    const more = later.filter(
      ({ name, digest }, index) => keep(list.names.length + index) && (!pins || pins.get(name) === digest),
    )
    return { mutated: Buffer.from(pins ? list.keepingVerified(keep, more) : list.keeping(keep, more)) }
  }
}
