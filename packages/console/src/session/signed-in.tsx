import { useQuery } from '@tanstack/react-query'
import { ApiError, createClient } from '@toolplane/client'
import { type ReactNode, useCallback, useMemo } from 'react'
import { forgetWrites, isAnySending } from '../changes/sent-writes.ts'
import { discardDraft } from '../data/drafts.ts'
import { identityKey } from '../data/query-client.ts'
import { Failure, Loading } from '../ui/states.tsx'
import type { Credentials } from './credentials.ts'
import { openCredentials } from './open-credentials.ts'
import { SessionContext } from './session.ts'
import { Blocked, Gate, SignIn } from './sign-in.tsx'

const stillSending = 'A change of yours is still being sent, and may never be stored. Sign out all the same?'

function WithCredentials({ credentials, children }: { credentials: Credentials; children: ReactNode }) {
  const client = useMemo(
    () => createClient({ url: location.origin, token: credentials.token }),
    [credentials],
  )
  const {
    data: identity,
    error,
    refetch,
  } = useQuery({
    queryKey: identityKey,
    queryFn: async () => ((await credentials.token()) ? client.whoAmI() : null),
  })
  const { signInAgain, idToken } = credentials
  const signOut = useCallback(() => {
    if (isAnySending() && !confirm(stillSending)) return
    forgetWrites(() => true)
    discardDraft()
    void credentials.signOut()
  }, [credentials])
  const session = useMemo(
    () => identity && { client, identity, signOut, signInAgain, idToken },
    [client, identity, signOut, signInAgain, idToken],
  )
  const problem = error instanceof ApiError ? error.problem : undefined
  const refused = problem?.status === 401 || problem?.status === 431 || error instanceof TypeError

  // Anyone who is signed in may ask who they are, so the API forbids it only to someone who is blocked.
  if (error && problem?.type.endsWith(':forbidden')) return <Blocked refusal={error} signOut={signOut} />
  if (session === null || refused) return <SignIn credentials={credentials} refusal={error} />
  if (!session) return <Gate>{error ? <Failure error={error} retry={refetch} /> : <Loading />}</Gate>
  return <SessionContext value={session}>{children}</SessionContext>
}

/** Shows its children to someone who is signed in. */
export function SignedIn({ children }: { children: ReactNode }) {
  const { data, error, refetch } = useQuery({
    queryKey: ['credentials'],
    queryFn: openCredentials,
    staleTime: 'static',
  })
  if (data) return <WithCredentials credentials={data}>{children}</WithCredentials>
  return <Gate>{error ? <Failure error={error} retry={refetch} /> : <Loading />}</Gate>
}
