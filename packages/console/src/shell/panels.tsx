import * as Dialog from '@radix-ui/react-dialog'
import { X } from 'lucide-react'
import { useRef, useState } from 'react'
import { navigate } from 'wouter/use-browser-location'
import { AddRoute } from '../changes/add-route.tsx'
import { ApproveTool } from '../changes/approve-tool.tsx'
import { Rereads } from '../changes/as-opened.ts'
import { BlockSubject } from '../changes/block-subject.tsx'
import { EditFilter } from '../changes/edit-filter.tsx'
import { EditTeam } from '../changes/edit-team.tsx'
import { DeleteToolset, EditToolset } from '../changes/edit-toolset.tsx'
import { GrantAccess } from '../changes/grant-access.tsx'
import { GrantRemedy } from '../changes/grant-remedy.tsx'
import { LeftWrites } from '../changes/left-writes.tsx'
import { NarrowGrant } from '../changes/narrow-grant.tsx'
import { RemoveSubjects } from '../changes/remove-subjects.tsx'
import { RollBack } from '../changes/roll-back.tsx'
import { SyncTargets } from '../changes/sync-targets.tsx'
import { UndoRevision } from '../changes/undo-revision.tsx'
import { type PanelName, panelAddress, useAsOf, usePanel } from '../data/address.ts'
import { hasDraft } from '../data/drafts.ts'
import { WhyPanel } from '../decisions/why-panel.tsx'
import { OwnWhyPanel } from '../me/recent-calls.tsx'
import { ToolPanel } from '../routes/tool-panel.tsx'

const panels = {
  why: { title: 'Explanation', Body: WhyPanel },
  'why-mine': { title: 'Explanation', Body: OwnWhyPanel },
  tool: { title: 'Tool', Body: ToolPanel },
  grant: { title: 'Grant access', Body: GrantAccess },
  allow: { title: 'Allow this call', Body: GrantRemedy },
  revoke: { title: 'Revoke access', Body: RemoveSubjects },
  narrow: { title: 'Narrow a grant', Body: NarrowGrant },
  block: { title: 'Block a subject', Body: BlockSubject },
  unblock: { title: 'Lift a block', Body: RemoveSubjects },
  filter: { title: 'Edit the filter', Body: EditFilter },
  approve: { title: 'Approve a tool', Body: ApproveTool },
  undo: { title: 'Undo a revision', Body: UndoRevision },
  rollback: { title: 'Roll back', Body: RollBack },
  sync: { title: 'Sync discovered servers', Body: SyncTargets },
  route: { title: 'Add a route', Body: AddRoute },
  team: { title: 'Create or edit a Team', Body: EditTeam },
  toolset: { title: 'Create or edit a Toolset', Body: EditToolset },
  'delete-toolset': { title: 'Delete a Toolset', Body: DeleteToolset },
} satisfies Record<PanelName, unknown>

// The others would change the present from a view of the past.
const openInThePast: string[] = ['why', 'why-mine', 'tool', 'undo', 'rollback'] satisfies PanelName[]

/** The panel that the address names, over the page. */
export function Panels() {
  const { panel, args } = usePanel()
  const opener = useRef<HTMLElement>(null)
  const content = useRef<HTMLDivElement>(null)
  const rereads = useState(0)
  const isPast = useAsOf() !== undefined
  if (!panel || !Object.hasOwn(panels, panel) || (isPast && !openInThePast.includes(panel)))
    return <LeftWrites floating />
  const { title, Body } = panels[panel as PanelName]
  return (
    <Dialog.Root open onOpenChange={() => navigate(panelAddress())}>
      <Dialog.Portal>
        {/* The library's own overlay adds a style element, which the content security policy refuses. */}
        <div className="overlay" />
        <Dialog.Content
          ref={content}
          className="panel"
          aria-describedby={undefined}
          onOpenAutoFocus={() => {
            opener.current = document.activeElement as HTMLElement
          }}
          onInteractOutside={(event) => {
            // A slip of the pointer must not throw away a form or its plan.
            if (content.current?.querySelector('form, fieldset')) event.preventDefault()
          }}
          onEscapeKeyDown={(event) => {
            if (hasDraft() && !confirm('Close this, and lose what you have typed?')) event.preventDefault()
          }}
          onCloseAutoFocus={() => opener.current?.focus()}
        >
          <div className="spread">
            <Dialog.Title>{title}</Dialog.Title>
            <Dialog.Close className="quiet" aria-label="Close">
              <X />
            </Dialog.Close>
          </div>
          <div className="stack">
            <LeftWrites />
            <Rereads value={rereads}>
              <Body key={JSON.stringify([panel, args])} {...args} />
            </Rereads>
          </div>
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  )
}
