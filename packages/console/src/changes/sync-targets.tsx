import { defaultNamespace } from '@toolplane/model/schemaless'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { Field } from '../ui/field.tsx'
import { ChangeFlow, type Write } from './change-flow.tsx'

export function SyncTargets({ id }: PanelArguments) {
  const [namespace, setNamespace] = useDraft('namespace', defaultNamespace)
  function prepare(): Write {
    let ids = id ? [id] : undefined
    let digest: string | undefined
    return async (client, options) => {
      const result = await client.syncDiscovered({ namespace, ids, digest }, options)
      // A server that appears after the plan is no part of it.
      ids = result.items.map((target) => target.id)
      digest = result.digest
      return result
    }
  }
  return (
    <ChangeFlow prepare={prepare}>
      <p className="muted">
        {id ?? 'Each new server'} gets a route, which is closed until someone is granted it. An outdated route
        gets the headers that its server reads.
      </p>
      <Field label="Namespace">
        <input required value={namespace} onChange={({ target }) => setNamespace(target.value)} />
      </Field>
    </ChangeFlow>
  )
}
