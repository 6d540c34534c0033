import { useMutation, useQuery, useQueryClient } from '@tanstack/react-query'
import type { AccountLink } from '@toolplane/client'
import { present } from '../data/query-client.ts'
import { useSession } from '../session/session.ts'
import { PageLink } from '../ui/links.tsx'
import { Section } from '../ui/page.tsx'
import { Failure, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Name, Time } from '../ui/text.tsx'

export const linksKey = [present, 'links']

export function useUnlink() {
  const { client } = useSession()
  const queries = useQueryClient()
  return useMutation({
    mutationFn: (route: string) => client.links.remove(route, { wait: 'enforced' }),
    onSettled: () => queries.invalidateQueries({ queryKey: linksKey }),
  })
}

/** The reader's own accounts at upstreams. It shows nothing to someone who has no such route. */
export function LinkedAccounts() {
  const { client } = useSession()
  const query = useQuery({ queryKey: linksKey, queryFn: ({ signal }) => client.links.list({ signal }) })
  const unlink = useUnlink()
  const action = ({ route, state }: AccountLink) =>
    state === 'linked' ? (
      <button type="button" disabled={unlink.isPending} onClick={() => unlink.mutate(route)}>
        Unlink
      </button>
    ) : (
      <PageLink to={`/link/${route}`}>Link</PageLink>
    )
  return (
    <Loaded query={query}>
      {({ items }) =>
        items.length > 0 && (
          <Section title="Linked accounts" about="These servers act as you, with your own account there.">
            {unlink.error && <Failure title="Unlinking is not confirmed" error={unlink.error} />}
            <Table<AccountLink>
              label="Linked accounts"
              rows={items}
              keyOf={({ route }) => route}
              empty={null}
              columns={[
                { title: 'Route', cell: ({ route }) => <Name>{route}</Name> },
                { title: 'Account at', cell: (link) => <Name>{link.authorizationServer}</Name> },
                {
                  title: 'Linked',
                  width: 190,
                  cell: ({ linkedAt }) =>
                    linkedAt ? <Time>{linkedAt}</Time> : <Badge tone="warn">Not linked</Badge>,
                },
                { title: 'Action', width: 110, align: 'right', cell: action },
              ]}
            />
          </Section>
        )
      }
    </Loaded>
  )
}
