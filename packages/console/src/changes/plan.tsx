import type { AccessItem, PlanResult } from '@toolplane/client'
import { describeTool } from '@toolplane/model/schemaless'
import { groupBy, partition } from 'es-toolkit'
import { type ObjectChange, ObjectChanges } from '../history/object-changes.tsx'
import { Section } from '../ui/page.tsx'
import { Notes } from '../ui/states.tsx'
import { counted, Name, Names } from '../ui/text.tsx'

export type Outcome = Pick<PlanResult, 'revision' | 'access' | 'toolsets' | 'warnings'> & {
  changes: ObjectChange[]
}

function Access({ title, tone, items }: { title: string; tone: string; items: AccessItem[] }) {
  const groups = groupBy(items, ({ subject, agent, client, route }) =>
    JSON.stringify([subject, agent, client, route]),
  )
  return (
    items.length > 0 && (
      <section className={`card access ${tone}`} aria-label={title}>
        <h3>
          {title} <span>{counted(new Set(items.map(({ subject }) => subject)).size, 'subject')}</span>
        </h3>
        <ul>
          {Object.entries(groups).map(([key, group]) => {
            const { subject, agent, client, route } = group[0] as AccessItem
            return (
              <li key={key}>
                <div>
                  <Name>{subject}</Name>
                  <small>
                    on {route}
                    {client && `, with a token of client ${client}`}
                    {agent && `, through agent ${agent}`}
                  </small>
                </div>
                <Names names={group.map(describeTool)} most={Infinity} />
              </li>
            )
          })}
        </ul>
      </section>
    )
  )
}

function focus(element: HTMLElement | null) {
  element?.focus()
  element?.closest('.panel')?.scrollTo(0, 0)
}

export function Plan({ plan: { access, changes, toolsets, warnings, revision } }: { plan: Outcome }) {
  const [unlisted, others] = partition(warnings, ({ code }) => code === 'unlisted-gain')
  return (
    <div className="stack" tabIndex={-1} ref={focus}>
      <Notes notes={others} tone="warn" />
      <Section title="Who gains and loses what" about={`Planned against revision ${revision}.`}>
        {access.truncated && (
          <p className="notice warn">The change is large, and more may be affected than is listed.</p>
        )}
        <Access title="Gains access" tone="good" items={access.gained} />
        <Notes notes={unlisted} tone="warn" />
        <Access title="Loses access" tone="bad" items={access.lost} />
        {!access.truncated && access.gained.length + unlisted.length + access.lost.length === 0 && (
          <p className="notice">No one gains anything, or loses a tool.</p>
        )}
      </Section>
      {toolsets && (
        <Section title="Toolsets" about="A Toolset grants nothing.">
          <ul>
            {toolsets.flatMap(({ toolset, joined, left }) =>
              [...joined, ...left].map((route, index) => (
                <li key={`${toolset} ${route}`}>
                  <Name>{route}</Name> {index < joined.length ? 'joins' : 'leaves'} <Name>{toolset}</Name>
                </li>
              )),
            )}
          </ul>
        </Section>
      )}
      <Section title="What is stored">
        {changes.length > 0 ? (
          <ObjectChanges changes={changes} />
        ) : (
          <p className="notice">Nothing would change.</p>
        )}
      </Section>
    </div>
  )
}
