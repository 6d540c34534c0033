import type { PlanResult } from '@toolplane/client'
import { isGroup } from '@toolplane/model/schemaless'
import { partition } from 'es-toolkit'
import { type ObjectChange, ObjectChanges } from '../history/object-changes.tsx'
import { Section } from '../ui/page.tsx'
import { Notes } from '../ui/states.tsx'
import { Name } from '../ui/text.tsx'
import { PlannedAccess } from './planned-access.tsx'

export type Outcome = Pick<PlanResult, 'revision' | 'access' | 'toolsets' | 'warnings'> & {
  changes: ObjectChange[]
  /** How long its grants last. */
  expiresIn?: string
}

function focus(element: HTMLElement | null) {
  element?.focus()
  element?.closest('.panel')?.scrollTo(0, 0)
}

export function Plan({ plan }: { plan: Outcome }) {
  const { access, changes, toolsets, warnings, revision, expiresIn } = plan
  const [aboutGroups, pressing] = partition(warnings, ({ code }) => code === 'groups')
  const listsGroup = [...access.gained, ...access.lost].some(({ subject }) => isGroup(subject))
  const [unlisted, others] = partition(pressing, ({ code }) => code.startsWith('unlisted-'))
  const [gains, losses] = partition(unlisted, ({ code }) => code === 'unlisted-gain')
  return (
    <div className="stack" tabIndex={-1} ref={focus}>
      <Notes notes={others} tone="warn" />
      <Section title="Who gains and loses what" about={`Planned against revision ${revision}.`}>
        {access.truncated && (
          <p className="notice warn">The change is large, and more may be affected than is listed.</p>
        )}
        <PlannedAccess access={access} way="gained" />
        <Notes notes={gains} tone="warn" />
        <PlannedAccess access={access} way="lost" />
        <Notes notes={losses} tone="warn" />
        {!access.truncated && access.gained.length + unlisted.length + access.lost.length === 0 && (
          <p className="notice">No one gains anything, or loses a tool.</p>
        )}
        {listsGroup && <Notes notes={aboutGroups} />}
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
      <Section
        title="What is stored"
        about={expiresIn && `It ends ${expiresIn} after you apply, and expiresAt moves to match.`}
      >
        {changes.length > 0 ? (
          <ObjectChanges changes={changes} />
        ) : (
          <p className="notice">Nothing would change.</p>
        )}
      </Section>
    </div>
  )
}
