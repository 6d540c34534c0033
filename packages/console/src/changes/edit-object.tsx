import type { Resource } from '@toolplane/client'
import type { ReactNode } from 'react'
import { applying, ChangeFlow } from './change-flow.tsx'
import { isOurs, ManagedElsewhere } from './managed-elsewhere.tsx'

interface Props {
  /** The object as it was read, with the form's spec. */
  wanted: Resource
  /** Why it cannot be planned yet. */
  refusal?: string
  remains?: ReactNode
  children: ReactNode
}

/** An edit is applied here, or else given as a manifest for the object's own manager. */
export function EditObject({ wanted, refusal, remains, children }: Props) {
  function prepare() {
    if (refusal) throw new Error(refusal)
    return applying(wanted)
  }
  if (isOurs(wanted))
    return (
      <ChangeFlow prepare={prepare} remains={remains}>
        {children}
      </ChangeFlow>
    )
  return (
    <ManagedElsewhere manager={wanted.metadata.manager} wanted={wanted}>
      {children}
    </ManagedElsewhere>
  )
}
