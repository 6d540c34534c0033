import { useRead } from '../data/queries.ts'
import { idOfObject, type ObjectChange } from '../history/object-changes.tsx'
import { useCan } from '../session/session.ts'
import { readHolds, subjectsChanged } from './holds.ts'
import { Remaining } from './remaining.tsx'

function Blocks({ subjects, changes }: { subjects: string[]; changes: ObjectChange[] }) {
  const { data = [] } = useBlocksOf(subjects)
  const own = new Set(changes.map(idOfObject))
  const holds = data.filter(({ block }) => !own.has(idOfObject({ kind: 'Block', name: block ?? '' })))
  return <Remaining holds={holds} place={{}} offer={changes.every(({ kind }) => kind !== 'Block')} />
}

/** It takes the cluster's viewer role. */
export const useBlocksOf = (subjects: string[]) =>
  useRead(['blocks of', subjects], (client) => readHolds(client, subjects, {}, false))

/** The Blocks that already name those whom a change grants something, or blocks. */
export function StandingBlocks({ changes }: { changes: ObjectChange[] }) {
  const subjects = [...new Set(changes.flatMap((change) => subjectsChanged(change).added))]
  return useCan()('viewer') && subjects.length > 0 && <Blocks subjects={subjects} changes={changes} />
}
