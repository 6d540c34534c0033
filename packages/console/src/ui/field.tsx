import { cloneElement, type ReactElement, useId } from 'react'
import { useParam } from '../data/address.ts'

interface FieldProps {
  label: string
  hint?: string
  children: ReactElement<{ id: string; 'aria-describedby'?: string }>
}

export function Field({ label, hint, children }: FieldProps) {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  )
}

interface TextProps extends Omit<FieldProps, 'children'> {
  required?: boolean
  value: string
  onChange(value: string): void
}

export const TextField = ({ label, hint, onChange, ...input }: TextProps) => (
  <Field label={label} hint={hint}>
    <input {...input} spellCheck={false} onChange={({ target }) => onChange(target.value)} />
  </Field>
)

export const Options = ({ labels }: { labels: Record<string, string> }) =>
  Object.entries(labels).map(([value, label]) => (
    <option key={value} value={value}>
      {label}
    </option>
  ))

interface ParamProps {
  /** Of the parameter in the address. */
  name: string
  label: string
}

export function SearchParam({ name, label }: ParamProps) {
  const [value, set] = useParam(name)
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellCheck={false}
      value={value}
      onChange={({ target }) => set(target.value)}
    />
  )
}

/** For a value that the API must get whole: it counts on Enter, or on leaving the field. */
export function ExactParam({ name, label, example }: ParamProps & { example: string }) {
  const [value, set] = useParam(name)
  return (
    <label className="prefixed">
      <span>{label}</span>
      <input
        ref={(input) => {
          if (input && input !== document.activeElement) input.value = value
        }}
        placeholder={example}
        spellCheck={false}
        onBlur={({ target }) => set(target.value.trim())}
        onKeyDown={({ key, currentTarget }) => key === 'Enter' && set(currentTarget.value.trim())}
      />
    </label>
  )
}

export function SelectParam({ name, label, labels }: ParamProps & { labels: Record<string, string> }) {
  const [value, set] = useParam(name)
  return (
    <select aria-label={label} value={value} onChange={({ target }) => set(target.value)}>
      <Options labels={labels} />
    </select>
  )
}
