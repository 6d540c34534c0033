import { useMutation } from '@tanstack/react-query'
import { Check, Copy } from 'lucide-react'
import { Wrappable } from './text.tsx'

export function CopyButton({ text, label }: { text: string; label: string }) {
  const copying = useMutation({ mutationFn: async (copied: string) => navigator.clipboard.writeText(copied) })
  const done = copying.isSuccess && copying.variables === text
  return (
    <button type="button" className="quiet" aria-label={`Copy ${label}`} onClick={() => copying.mutate(text)}>
      {done ? <Check /> : <Copy />}
      <span role="status">{copying.isError ? 'Copy it by hand' : done ? 'Copied' : 'Copy'}</span>
    </button>
  )
}

export const CodeBlock = ({ text, label }: { text: string; label: string }) => (
  <div className="card code">
    <div className="spread">
      <span className="muted">{label}</span>
      <CopyButton text={text} label={label} />
    </div>
    <pre>
      <Wrappable>{text}</Wrappable>
    </pre>
  </div>
)
