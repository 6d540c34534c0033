import { useMutation, useQuery } from '@tanstack/react-query'
import type { AccountLink } from '@toolplane/client'
import { useState } from 'react'
import { Redirect } from 'wouter'
import { WriteFailure } from '../changes/write-failure.tsx'
import { useSession } from '../session/session.ts'
import { Facts, Page } from '../ui/page.tsx'
import { Failure, Loaded, Loading } from '../ui/states.tsx'
import { Name, Time } from '../ui/text.tsx'
import { linksKey, useUnlink } from './linked-accounts.tsx'

const title = 'Link your account'

function Choice({ link }: { link: AccountLink }) {
  const { client, identity } = useSession()
  const { route, upstream, authorizationServer, linkedAt } = link
  const unlink = useUnlink()
  // Only on a click: a server that remembers consent would otherwise link whoever follows a link here.
  const begin = useMutation({
    mutationFn: async () => location.assign((await client.links.begin(route)).authorizationUrl),
  })
  const error = begin.error ?? unlink.error
  return (
    <div className="stack">
      {linkedAt ? (
        <p role="status">Your account is linked. You can close this page and go back to your client.</p>
      ) : (
        <p>This server will act as you, whenever you or an agent that works for you calls its tools.</p>
      )}
      <Facts
        facts={{
          Route: <Name>{route}</Name>,
          Server: upstream && <Name>{upstream}</Name>,
          'Account at': <Name>{authorizationServer}</Name>,
          'Signed in as': <Name>{identity.displayName ?? identity.subject}</Name>,
          Linked: linkedAt && <Time>{linkedAt}</Time>,
        }}
      />
      {error && <Failure title="That did not work" error={error} />}
      <div className="row">
        {linkedAt ? (
          <button type="button" disabled={unlink.isPending} onClick={() => unlink.mutate(route)}>
            Unlink
          </button>
        ) : (
          <button type="button" className="primary" disabled={begin.isPending} onClick={() => begin.mutate()}>
            Link account
          </button>
        )}
      </div>
    </div>
  )
}

export function LinkPage({ namespace, name }: { namespace: string; name: string }) {
  const { client } = useSession()
  const route = `${namespace}/${name}`
  const query = useQuery({
    queryKey: [...linksKey, route],
    queryFn: ({ signal }) => client.links.get(route, { signal }),
  })
  return (
    <Page title={title}>
      <Loaded query={query}>{(link) => <Choice link={link} />}</Loaded>
    </Page>
  )
}

/** Where an authorization server sends the browser back. */
export function LinkCallbackPage() {
  const { client } = useSession()
  const [callbackUrl] = useState(location.href)
  // A code works once, so this is asked once.
  const { data, error } = useQuery({
    queryKey: ['finish link', callbackUrl],
    queryFn: () => client.links.finish(callbackUrl),
    staleTime: 'static',
    retry: false,
    retryOnMount: false,
  })
  if (data) return <Redirect to={`/link/${data.route}`} replace />
  return (
    <Page title={title}>
      {error ? <WriteFailure title="Nothing was linked" error={error} /> : <Loading />}
    </Page>
  )
}
