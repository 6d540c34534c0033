import type { AccessItem, PlanResult } from '@toolplane/client'
import { describeTool } from '@toolplane/model/schemaless'
import { groupBy } from 'es-toolkit'
import { counted, Names } from '../ui/text.tsx'

const ways = {
  gained: { title: 'Gains access', tone: 'good' },
  lost: { title: 'Loses access', tone: 'bad' },
}

function placeOf({ route, client, agent }: AccessItem): string {
  const token = client ? `, with a token of client ${client}` : ''
  return `on ${route}${token}${agent ? `, through agent ${agent}` : ''}`
}

/** Subjects whose change is the same share a row, so that a team of any size takes one. */
function rowsOf(items: AccessItem[]) {
  const own = Object.values(groupBy(items, (item) => JSON.stringify([item.subject, placeOf(item)])))
  const changes = own.map((group) => {
    const first = group[0] as AccessItem
    return { subject: first.subject, place: placeOf(first), tools: group.map(describeTool) }
  })
  return Object.entries(groupBy(changes, ({ place, tools }) => JSON.stringify([place, tools])))
}

export function PlannedAccess({ access, way }: { access: PlanResult['access']; way: keyof typeof ways }) {
  const { title, tone } = ways[way]
  const listed = new Set(access[way].map(({ subject }) => subject)).size
  const all = access.subjects?.[way] ?? listed
  return (
    listed > 0 && (
      <section className={`card access ${tone}`} aria-label={title}>
        <h3>
          {title}{' '}
          <span>
            {access.truncated && 'at least '}
            {counted(all, 'subject')}
            {all > listed && `, of which ${listed.toLocaleString()} are listed`}
          </span>
        </h3>
        <ul>
          {rowsOf(access[way]).map(([key, alike]) => (
            <li key={key}>
              <Names names={alike.map(({ subject }) => subject)} />
              <small>{alike[0]?.place}</small>
              <Names names={alike[0]?.tools ?? []} most={Infinity} />
            </li>
          ))}
        </ul>
      </section>
    )
  )
}
