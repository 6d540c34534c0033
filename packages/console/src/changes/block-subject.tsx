import { buildManifest } from '@toolplane/client/manifests'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { Field } from '../ui/field.tsx'
import { applying, ChangeFlow } from './change-flow.tsx'
import { newName } from './new-name.ts'

export function BlockSubject(args: PanelArguments) {
  const [subject, setSubject] = useDraft('subject', args.subject ?? '')
  const prepare = (reason?: string) =>
    applying(buildManifest('Block', { name: newName(subject) }, { subjects: [subject.trim()], reason }))
  return (
    <ChangeFlow prepare={prepare}>
      <p className="muted">A block beats every grant, on every route. A rollback does not lift it.</p>
      <Field label="Subject" hint="user:ID, service_account:ID or agent:ID.">
        <input
          required
          spellCheck={false}
          value={subject}
          onChange={({ target }) => setSubject(target.value)}
        />
      </Field>
    </ChangeFlow>
  )
}
