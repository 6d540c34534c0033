import { useMutation } from '@tanstack/react-query'
import type { ReactNode } from 'react'
import mark from '../shell/mark.svg'
import { Field } from '../ui/field.tsx'
import { Failure } from '../ui/states.tsx'
import { type Credentials, keepToken } from './credentials.ts'

export const Gate = ({ children }: { children: ReactNode }) => (
  <main className="gate card stack">
    <title>Toolplane</title>
    <h1 className="brand">
      <img src={mark} alt="" /> Toolplane
    </h1>
    {children}
  </main>
)

interface Props {
  credentials: Credentials
  refusal: Error | null
  retry(): void
}

export function SignIn({ credentials: { signIn, signOut, failure }, refusal, retry }: Props) {
  const leaving = useMutation({ mutationFn: async () => signIn?.() })
  const error = leaving.error ?? refusal ?? failure
  // The link that `dev` prints would sign in its admin, who would then link the wrong account.
  const printer = location.pathname.startsWith('/link/') ? 'toolplane link ROUTE' : 'toolplane dev'
  function submit(form: FormData) {
    keepToken(String(form.get('token')))
    retry()
  }
  return (
    <Gate>
      <p className="muted">Sign in to see your tools, and who may call which.</p>
      {error && <Failure title="You are not signed in" error={error} />}
      {signIn ? (
        <button type="button" className="primary" onClick={() => leaving.mutate()}>
          Sign in
        </button>
      ) : (
        <form className="stack" action={submit}>
          <Field label="API token" hint={`Or open the link that ${printer} prints.`}>
            <input name="token" type="password" autoComplete="off" required />
          </Field>
          <button type="submit" className="primary">
            Sign in
          </button>
        </form>
      )}
      {signIn && refusal && (
        <button type="button" onClick={signOut}>
          Use another account
        </button>
      )}
    </Gate>
  )
}
