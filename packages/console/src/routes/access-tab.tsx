import type { AccessGrid } from '@toolplane/client'
import { useParam } from '../data/address.ts'
import { allPages, useRead } from '../data/queries.ts'
import { SearchParam } from '../ui/field.tsx'
import { Section } from '../ui/page.tsx'
import { Empty, Loaded, Notes } from '../ui/states.tsx'
import { counted, includesText, Name, Names } from '../ui/text.tsx'
import { Grid } from './grid.tsx'

/** Positions mean nothing in another catalog, so every page is read as of the first one's revision. */
const useGrid = (route: string) =>
  useRead(['grid', route], (client, moment) => {
    let { asOf } = moment
    return allPages(async (page) => {
      const answer = await client.accessGrid({ route, ...moment, asOf, ...page })
      asOf ??= String(answer.revision)
      return answer
    })
  })

const mostListed = 100

function ContentGrants({ subjects }: { subjects: AccessGrid['items'] }) {
  const holders = subjects.flatMap(({ subject, narrow = [] }) => {
    const names = narrow.flatMap(({ tool, kind }) => (kind ? tool : []))
    return names.length > 0 ? { subject, names } : []
  })
  const about =
    holders.length > mostListed ? `The first ${mostListed} subjects. Search to find others.` : undefined
  return (
    holders.length > 0 && (
      <Section title="Granted prompts and resources" about={about}>
        <ul>
          {holders.slice(0, mostListed).map(({ subject, names }) => (
            <li key={subject}>
              <Name>{subject}</Name> <Names names={names} most={20} />
            </li>
          ))}
        </ul>
      </Section>
    )
  )
}

function Access({ route, grid }: { route: string; grid: AccessGrid }) {
  const [subjectSearch] = useParam('subject')
  const [toolSearch] = useParam('tool')
  const subjects = grid.items.filter(({ subject, holders }) =>
    includesText([subject, holders].join(' '), subjectSearch),
  )
  const tools = grid.tools.flatMap((tool, position) =>
    includesText(tool.name, toolSearch) ? { ...tool, position } : [],
  )
  return (
    <>
      <div className="toolbar">
        <SearchParam name="subject" label="Search subjects" />
        <SearchParam name="tool" label="Search tools" />
        <span className="muted" role="status">
          {counted(subjects.length, 'subject')} by {counted(tools.length, 'tool')}
        </span>
        <div className="end row legend muted">
          <span>
            <i className="mark allowed" /> Allowed
          </span>
          <span>
            <i className="mark ruled" /> With some arguments
          </span>
          <span>
            <i className="mark refused" /> Not allowed
          </span>
          <span>
            <i className="mark filtered" /> Filtered
          </span>
          <span>
            <i className="mark awaiting_approval" /> Awaiting approval
          </span>
        </div>
      </div>
      {subjects.length > 0 && tools.length > 0 ? (
        <Grid route={route} subjects={subjects} tools={tools} />
      ) : (
        <div className="card">
          {grid.items.length > 0 ? (
            <Empty title="Nothing matches" />
          ) : (
            <Empty title="No one has access">
              A route is closed until it is served and someone is granted it.
            </Empty>
          )}
        </div>
      )}
      <ContentGrants subjects={subjects} />
      <Notes notes={grid.notes} />
    </>
  )
}

export const AccessTab = ({ route }: { route: string }) => (
  <Loaded query={useGrid(route)}>{(grid) => <Access route={route} grid={grid} />}</Loaded>
)
