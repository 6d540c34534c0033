import { defaultNamespace, roleCovers } from '@toolplane/model/schemaless'
import { useAsOf } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { useCan, useSession } from '../session/session.ts'
import { TextField } from '../ui/field.tsx'

/** A namespace in which this person may create objects, if there is one. The past has none. */
export function useOwnNamespace(): string | undefined {
  const held = useSession().identity.namespaces.find(({ role }) => roleCovers(role, 'editor'))
  const anywhere = useCan()('editor') ? defaultNamespace : undefined
  return useAsOf() === undefined ? (held?.namespace ?? anywhere) : undefined
}

/** The namespace and the name of a new object. */
export function usePlacement() {
  const [namespace, setNamespace] = useDraft('namespace', useOwnNamespace() ?? defaultNamespace)
  const [name, setName] = useDraft('name', '')
  const fields = (
    <div className="columns">
      <TextField label="Namespace" required value={namespace} onChange={setNamespace} />
      <TextField label="Name" required value={name} onChange={setName} />
    </div>
  )
  return { fields, metadata: { namespace: namespace.trim(), name: name.trim() } }
}
