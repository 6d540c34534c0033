import { type GrantScope, type RulePart, rulesFrom, ruleTests } from '@toolplane/model/schemaless'
import { useDraft } from '../data/drafts.ts'
import { Field } from '../ui/field.tsx'
import { linesOf } from '../ui/text.tsx'

const ruleLine = new RegExp(`^(.+?)\\s+(${ruleTests.join('|')})\\s+(.+)$`)

function readRule(line: string): RulePart {
  const [, ...part] = ruleLine.exec(line) ?? []
  if (part.length === 0)
    throw new Error(`"${line}" is not an argument, one of ${ruleTests.join(', ')}, and a value`)
  return part as RulePart
}

const lists = {
  rules: [
    'Rules on arguments',
    'One a line, such as path under /srv/docs, repo oneOf acme/* or limit max 100.',
  ],
  prompts: ['Prompts', 'One name or glob a line.'],
  resources: ['Resources', 'One URI or glob a line.'],
} as const

/** The fields of a grant that narrow its tools, or give prompts and resources. */
export function useGrantTerms() {
  const [readOnly, setReadOnly] = useDraft('readOnly', false)
  const [texts, setTexts] = useDraft('texts', { rules: '', prompts: '', resources: '' })
  const entries = (text: string) => (text.trim() ? linesOf(text) : undefined)
  const narrowsTools = readOnly || !!texts.rules.trim()
  return {
    narrowsTools,
    given: narrowsTools || !!(texts.prompts + texts.resources).trim(),
    /** It throws on a rule that cannot be read. */
    scope: (): GrantScope => ({
      readOnly: readOnly || undefined,
      arguments: rulesFrom(linesOf(texts.rules).map(readRule)),
      prompts: entries(texts.prompts),
      resources: entries(texts.resources),
    }),
    fields: (
      <>
        <label className="row">
          <input type="checkbox" checked={readOnly} onChange={({ target }) => setReadOnly(target.checked)} />
          Only those that are marked read-only
        </label>
        {(Object.keys(lists) as (keyof typeof lists)[]).map((name) => (
          <Field key={name} label={lists[name][0]} hint={lists[name][1]}>
            <textarea
              rows={1}
              spellCheck={false}
              value={texts[name]}
              onChange={({ target }) => setTexts({ ...texts, [name]: target.value })}
            />
          </Field>
        ))}
      </>
    ),
  }
}
