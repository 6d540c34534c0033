import { useMutation } from '@tanstack/react-query'
import type { ReactNode } from 'react'
import mark from '../shell/mark.svg'
import { Field } from '../ui/field.tsx'
import { Failure } from '../ui/states.tsx'
import { Wrappable } from '../ui/text.tsx'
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
}

export function SignIn({ credentials: { signIn, signOut, failure }, refusal }: Props) {
  const leaving = useMutation({ mutationFn: async () => signIn?.() })
  const error = leaving.error ?? refusal ?? failure
  // The link that `dev` prints would sign in its admin, who would then link the wrong account.
  const printer = location.pathname.startsWith('/link/') ? 'toolplane link ROUTE' : 'toolplane dev'
  function submit(form: FormData) {
    keepToken(String(form.get('token')))
    // A new page holds nothing that the last person read, and none of their requests.
    location.reload()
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

export const Blocked = ({ refusal, signOut }: { refusal: Error; signOut(): void }) => (
  <Gate>
    <div className="notice bad" role="alert">
      <strong>You are blocked</strong>
      <p className="wraps">
        You are signed in, but <Wrappable>{refusal.message}</Wrappable>. You can use no tool and no page until
        an administrator lifts the Block.
      </p>
    </div>
    <button type="button" className="primary" onClick={() => location.reload()}>
      Check again
    </button>
    <button type="button" onClick={signOut}>
      Sign out
    </button>
  </Gate>
)
