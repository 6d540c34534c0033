import { useQuery } from '@tanstack/react-query'
import type { Client } from '@toolplane/client'
import { keyOf } from '@toolplane/model/schemaless'
import { uniq, uniqBy } from 'es-toolkit'
import { allPages } from '../data/queries.ts'
import { present } from '../data/query-client.ts'
import { idOfObject, type ObjectChange } from '../history/object-changes.tsx'
import { useCan, useSession } from '../session/session.ts'
import { Loaded } from '../ui/states.tsx'
import { type Hold, type Place, readHolds, subjectsChanged } from './holds.ts'
import type { Outcome } from './plan.tsx'
import { Remaining } from './remaining.tsx'

/** Whom a change takes out of a grant or a Team. */
const takenOut = (change: ObjectChange): string[] =>
  ['ToolGrant', 'AgentGrant', 'Team'].includes(change.kind) ? subjectsChanged(change).removed : []

interface Removal {
  change: ObjectChange
  subject: string
}

/** Where the grant or the Team gave the subject access, before the change. */
async function placesOf(client: Client, { change, subject }: Removal, asOf: string): Promise<Place[]> {
  const { kind, namespace = '', name } = change
  if (kind === 'AgentGrant') return [{ agent: (await client.get(kind, name, { asOf })).spec?.agent }]
  if (kind === 'ToolGrant') {
    const { spec } = await client.get(kind, name, { namespace, asOf })
    return spec ? [{ route: keyOf({ namespace, name: spec.route }) }] : []
  }
  const team = `team:${name}`
  const rows = await allPages((page) => client.whatCan({ subject, asOf, ...page }))
  const uses = await allPages((page) => client.list('AgentGrant', { asOf, ...page }))
  const routes = rows.items.flatMap(({ route, via }) =>
    via.some(({ holder }) => holder === team) ? route : [],
  )
  return [
    ...uniq(routes).map((route) => ({ route })),
    ...uses.items.flatMap(({ spec }) => (spec?.subjects.includes(team) ? { agent: spec.agent } : [])),
  ]
}

/** Each is a request, made again at every revision. */
const most = 12

async function readQuestions(client: Client, { changes, revision }: Outcome) {
  const removals = changes.flatMap((change) => takenOut(change).map((subject) => ({ change, subject })))
  const pairs = await Promise.all(
    removals.slice(0, most).map(async (removal) => {
      const places = await placesOf(client, removal, `${revision}`)
      return places.map((place) => ({ subject: removal.subject, place }))
    }),
  )
  const all = uniqBy(pairs.flat(), (pair) => JSON.stringify(pair))
  return { questions: all.slice(0, most), isCut: Math.max(all.length, removals.length) > most }
}

const isEndedBy = (changes: ObjectChange[], { subject, source }: Hold): boolean =>
  !!source &&
  changes.some((change) =>
    change.kind === 'Team'
      ? source.holder === `team:${change.name}` && takenOut(change).includes(source.group ?? subject)
      : idOfObject(change) === idOfObject(source) && takenOut(change).includes(source.holder),
  )

/** What still gives access to those whom any plan takes out of a grant or a Team. */
export function RemainingAccess({ plan }: { plan: Outcome }) {
  const { client } = useSession()
  const mayEditTeams = useCan()('admin')
  const isRemoval = plan.changes.some((change) => takenOut(change).length > 0)
  const query = useQuery({
    queryKey: [present, 'remaining access', plan.revision, plan.changes],
    async queryFn() {
      const { questions, isCut } = await readQuestions(client, plan)
      const answers = await Promise.all(
        questions.map(async ({ subject, place }) => {
          const holds = await readHolds(client, [subject], place, mayEditTeams)
          return { subject, place, holds: holds.filter((hold) => !isEndedBy(plan.changes, hold)) }
        }),
      )
      return { answers, isCut }
    },
    enabled: isRemoval,
    gcTime: 0,
  })
  if (!isRemoval) return null
  return (
    <Loaded query={query}>
      {({ answers, isCut }) => (
        <>
          {answers.map(({ subject, place, holds }) => (
            <Remaining key={JSON.stringify([subject, place])} holds={holds} place={place} offer />
          ))}
          {isCut && (
            <p className="muted">
              The change is large. Those it takes out may keep access that is not listed.
            </p>
          )}
        </>
      )}
    </Loaded>
  )
}
