import { ApiError, type Resource } from '@toolplane/client'
import { buildManifest } from '@toolplane/client/manifests'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { Field, TextField } from '../ui/field.tsx'
import { Facts } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'
import { linesOf } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow } from './change-flow.tsx'
import { creating } from './creating.ts'
import { EditObject } from './edit-object.tsx'
import { useEditedList } from './edited-list.ts'

function useMembers(stored?: string[]) {
  const [text, setText] = useEditedList('members', stored)
  const field = (
    <Field label="Members" hint="One a line: user:ID, service_account:ID or group:NAME.">
      <textarea rows={12} spellCheck={false} value={text} onChange={({ target }) => setText(target.value)} />
    </Field>
  )
  return { field, members: linesOf(text) }
}

function Create({ missing = '' }: { missing?: string }) {
  const [name, setName] = useDraft('name', missing)
  const { field, members } = useMembers()
  return (
    <ChangeFlow prepare={() => creating(buildManifest('Team', { name: name.trim() }, { members }))}>
      {missing && <p className="notice warn">Team {missing} does not exist now. You can create it here.</p>}
      <TextField label="Name" hint="Grants name it as team:NAME." required value={name} onChange={setName} />
      {field}
    </ChangeFlow>
  )
}

function Edit({ team }: { team: Resource<'Team'> }) {
  const { field, members } = useMembers(team.spec?.members)
  const wanted = { ...team, spec: { members } }
  return (
    <EditObject wanted={wanted}>
      <Facts facts={{ Team: team.metadata.name }} />
      {field}
    </EditObject>
  )
}

function Opened({ name }: { name: string }) {
  const query = useAsOpened((client) => client.get('Team', name))
  if (query.error instanceof ApiError && query.error.status === 404) return <Create missing={name} />
  return <Loaded query={query}>{(team) => <Edit team={team} />}</Loaded>
}

export const EditTeam = ({ team }: PanelArguments) => (team ? <Opened name={team} /> : <Create />)
