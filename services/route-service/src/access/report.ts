import { type Note, reportPage, reportQuery } from '@toolplane/api'
import { accessDuring, boundsOf, fewNotes, misdatedNote } from '@toolplane/audit'
import { keyOf } from '@toolplane/model'
import { pacer } from '@toolplane/service-kit/in-steps'
import { readMisdated, revisionAt } from '@toolplane/store'
import { listMentions } from '@toolplane/store/queries/read-past'
import type { Context } from '../context.ts'
import { readSlice } from '../history/point-in-history.ts'
import type { Api } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { listAndExport } from '../objects/list-and-export.ts'
import { positioned, routeBatches, rowPosition, scopeNotes } from './rows.ts'
import { withSeen } from './seen-with-groups.ts'

export function reportEndpoints(api: Api, context: Context): void {
  const { db } = context.database
  listAndExport(api, {
    url: '/v1/access/report',
    name: 'AccessReport',
    summary: 'Everyone who could call anything in a period, however briefly',
    query: reportQuery,
    page: reportPage,
    position: rowPosition,
    columns: ['subject', 'route', 'tool', 'from', 'until', 'via', 'only', 'seenWithGroup'],
    async open({ rights, query, after }) {
      const { namespace } = query
      rights.readable(namespace)
      const misdated = await readMisdated(db)
      const to = Math.min(query.to ? Date.parse(query.to) : Infinity, Date.now())
      const from = query.from ? Date.parse(query.from) : to
      if (from > to)
        throw new ApiProblem(400, 'invalid-request', 'from must not be later than to, or than now')
      const [first, last, everRouted] = await Promise.all([
        revisionAt(db, new Date(from), 'surely', misdated),
        revisionAt(db, new Date(to), 'possibly', misdated),
        listMentions(db, 'ToolRoute'),
      ])
      const keys = everRouted.filter((route) => route.namespace === (namespace ?? route.namespace)).map(keyOf)
      const notes = namespace ? [] : scopeNotes(rights)
      notes.push(...misdated.filter((range) => range.last > first && range.first <= last).map(misdatedNote))
      function dated<Step extends { revision: number; time: number }>(step: Step) {
        const { earliest, latest } = boundsOf(misdated, step.revision, step.time)
        return Object.assign(step, { time: Math.max(from, earliest), latest })
      }
      const noted = new Map<string, Note>()
      async function* rows() {
        const pace = pacer()
        for (const routes of routeBatches(keys, rights, after)) {
          const { objects, steps, moves } = await readSlice(db, { routes }, first, last)
          for (const spans of accessDuring(
            { objects, steps: steps.map(dated), moves: moves.map(dated), from, to, may: query.may },
            routes,
            (route, subject) => route !== after?.[0] || subject >= (after[1] ?? ''),
            (note) => noted.set(note.message, note),
          )) {
            if (spans.length > 0) yield* positioned(spans, after)
            await pace()
          }
        }
      }
      const shown = withSeen(rows(), context, rights, query.from ? new Date(from) : undefined)
      return { rows: shown, more: () => ({ revision: last, notes: fewNotes([...notes, ...noted.values()]) }) }
    },
  })
}
