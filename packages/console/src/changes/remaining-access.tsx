import { useQuery } from '@tanstack/react-query'
import type { Client } from '@toolplane/client'
import { keyOf } from '@toolplane/model/schemaless'
import { uniq, uniqBy } from 'es-toolkit'
import { allPages } from '../data/queries.ts'
import { present } from '../data/query-client.ts'
import { idOfObject, type ObjectChange } from '../history/object-changes.tsx'
import { useCan, useSession } from '../session/session.ts'
import { Loaded } from '../ui/states.tsx'
import { type Hold, type Place, readHolds } from './holds.ts'
import type { Outcome } from './plan.tsx'
import { Remaining } from './remaining.tsx'

/** Whom a change takes out of a grant or a Team. */
function takenOut({ kind, diff = [] }: ObjectChange): string[] {
  if (!['ToolGrant', 'AgentGrant', 'Team'].includes(kind)) return []
  const list = diff.find(({ field }) => field === 'spec.subjects' || field === 'spec.members')
  return (list?.removed ?? list?.before ?? []) as string[]
}

/** Where a grant or a Team gave access, before the change. */
async function placesOf(
  client: Client,
  { kind, namespace = '', name }: ObjectChange,
  asOf: string,
): Promise<Place[]> {
  if (kind === 'AgentGrant') return [{ agent: (await client.get(kind, name, { asOf })).spec?.agent }]
  if (kind === 'ToolGrant') {
    const { spec } = await client.get(kind, name, { namespace, asOf })
    return spec ? [{ route: keyOf({ namespace, name: spec.route }) }] : []
  }
  const subject = `team:${name}`
  const rows = await allPages((page) => client.whatCan({ subject, asOf, ...page }))
  const uses = await allPages((page) => client.list('AgentGrant', { asOf, ...page }))
  return [
    ...uniq(rows.items.map(({ route }) => route)).map((route) => ({ route })),
    ...uses.items.flatMap(({ spec }) => (spec?.subjects.includes(subject) ? { agent: spec.agent } : [])),
  ]
}

/** Each is a request, made again at every revision. */
const most = 12

async function readQuestions(client: Client, { changes, revision }: Outcome) {
  const removals = changes.filter((change) => takenOut(change).length > 0)
  const pairs = await Promise.all(
    removals.slice(0, most).map(async (change) => {
      const places = await placesOf(client, change, `${revision}`)
      const subjects = takenOut(change).slice(0, most + 1)
      return places.flatMap((place) => subjects.map((subject) => ({ subject, place })))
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
