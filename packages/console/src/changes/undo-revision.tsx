import type { PanelArguments } from '../data/address.ts'
import { ObjectChanges } from '../history/object-changes.tsx'
import { Facts } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'
import { Name, Time } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow } from './change-flow.tsx'

export function UndoRevision({ revision }: PanelArguments) {
  const number = Number(revision)
  return (
    <Loaded query={useAsOpened((client) => client.revision(number))}>
      {({ actor, time, reason, changes }) => (
        <ChangeFlow prepare={() => (client, options) => client.undo(number, options)}>
          <p className="muted">
            It takes back all of revision {number}, as a new one. Later changes to other objects stay.
          </p>
          <Facts
            facts={{ By: <Name>{actor}</Name>, At: <Time>{time}</Time>, Why: reason && <bdi>{reason}</bdi> }}
          />
          <ObjectChanges changes={changes} first={5} />
        </ChangeFlow>
      )}
    </Loaded>
  )
}
