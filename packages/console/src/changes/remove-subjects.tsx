import type { Manifest, Resource } from '@toolplane/client'
import { isRevocable, withoutSubjects } from '@toolplane/client/manifests'
import { type GrantKind, splitKey } from '@toolplane/model/schemaless'
import { xor } from 'es-toolkit'
import { useState } from 'react'
import type { PanelArguments } from '../data/address.ts'
import { resourceKey } from '../data/queries.ts'
import { Facts } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'
import { Name } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { applying, ChangeFlow } from './change-flow.tsx'
import { ManagedElsewhere } from './managed-elsewhere.tsx'

function Form({ object }: { object: Resource<GrantKind | 'Block'> }) {
  const subjects = [...new Set(object.spec?.subjects)]
  const [removed, setRemoved] = useState(subjects.length === 1 ? subjects : [])
  const edit = withoutSubjects(removed, object)
  const choice = (
    <>
      <Facts facts={{ [object.kind]: resourceKey(object) }} />
      <fieldset className="stack tight">
        <legend>Take out</legend>
        {subjects.map((subject) => (
          <label key={subject} className="row">
            <input
              type="checkbox"
              checked={removed.includes(subject)}
              onChange={() => setRemoved(xor(removed, [subject]))}
            />
            <Name>{subject}</Name>
          </label>
        ))}
      </fieldset>
    </>
  )
  if (isRevocable(object)) return <ChangeFlow prepare={() => applying(edit)}>{choice}</ChangeFlow>
  return (
    <ManagedElsewhere
      manager={object.metadata.manager}
      wanted={'delete' in edit ? undefined : (edit as Manifest)}
    >
      {choice}
    </ManagedElsewhere>
  )
}

export function RemoveSubjects({ grant, agentGrant, block = '' }: PanelArguments) {
  const { namespace, name } = splitKey(grant ?? agentGrant ?? block)
  const kind = grant ? 'ToolGrant' : agentGrant ? 'AgentGrant' : 'Block'
  const query = useAsOpened((client) => client.get(kind, name, { namespace }))
  return <Loaded query={query}>{(object) => <Form object={object} />}</Loaded>
}
