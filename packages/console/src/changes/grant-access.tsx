import { buildManifest } from '@toolplane/client/manifests'
import { compileEntries, splitKey } from '@toolplane/model/schemaless'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { useCatalog } from '../data/queries.ts'
import { Field } from '../ui/field.tsx'
import { Facts } from '../ui/page.tsx'
import { counted, linesOf, Names } from '../ui/text.tsx'
import { ChangeFlow } from './change-flow.tsx'
import { useExpiry } from './expiry.tsx'
import { useGrantTerms } from './grant-terms.tsx'
import { newName } from './new-name.ts'

export function GrantAccess({ route = '' }: PanelArguments) {
  const { namespace, name } = splitKey(route)
  const [subjectLines, setSubjectLines] = useDraft('subjectLines', '')
  const [toolLines, setToolLines] = useDraft('toolLines', '')
  const [whole, setWhole] = useDraft('whole', false)
  const expiry = useExpiry()
  const terms = useGrantTerms()
  const tools = whole || (terms.given && !toolLines.trim()) ? undefined : linesOf(toolLines)
  const narrowsTools = !whole && terms.narrowsTools
  const entriesFor = compileEntries(tools ?? (whole || narrowsTools ? ['*'] : []))
  const covered = (useCatalog(route).data?.items ?? []).flatMap((tool) =>
    tool.state === 'exposed' && entriesFor(tool.name).length > 0 ? tool.name : [],
  )
  function prepare(reason?: string) {
    const subjects = linesOf(subjectLines)
    const spec = {
      route: name,
      subjects,
      tools,
      ...(!whole && terms.scope()),
      reason,
    }
    return expiry.applying(buildManifest('ToolGrant', { namespace, name: newName(name, ...subjects) }, spec))
  }
  return (
    <ChangeFlow prepare={prepare}>
      <Facts facts={{ Route: route }} />
      <Field
        label="Subjects"
        hint="One a line: user:ID, service_account:ID, team:NAME, group:NAME or agent:ID."
      >
        <textarea
          required
          rows={2}
          value={subjectLines}
          onChange={({ target }) => setSubjectLines(target.value)}
        />
      </Field>
      <Field label="Tools" hint="One name or glob a line, such as get_*.">
        <textarea
          required={!terms.given}
          rows={3}
          disabled={whole}
          value={toolLines}
          onChange={({ target }) => setToolLines(target.value)}
        />
      </Field>
      {!whole && terms.fields}
      <label className="row">
        <input type="checkbox" checked={whole} onChange={({ target }) => setWhole(target.checked)} />
        The whole route, with its prompts and resources
      </label>
      <div className="notice" role="status">
        <p>
          Covers {narrowsTools && 'at most '}
          {counted(covered.length, 'exposed tool')}.{narrowsTools && ' The plan lists those that qualify.'}
        </p>
        <Names names={covered} most={20} />
      </div>
      {expiry.field}
    </ChangeFlow>
  )
}
