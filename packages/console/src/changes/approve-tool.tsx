import { splitKey } from '@toolplane/model/schemaless'
import { useRef } from 'react'
import type { PanelArguments } from '../data/address.ts'
import { allPages } from '../data/queries.ts'
import { kindLabels } from '../routes/tool-state.tsx'
import { useMayChange } from '../session/session.ts'
import { DefinitionDiff } from '../ui/diff.tsx'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Name } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow, type Write } from './change-flow.tsx'

export function ApproveTool({ route = '', tool = '', kind }: PanelArguments) {
  const { namespace, name } = splitKey(route)
  const mayApprove = useMayChange(namespace)
  const firstDigest = useRef<string>(undefined)
  const query = useAsOpened((client) => allPages((page) => client.toolDiff(name, { namespace, ...page })))

  // The digest is that of the definition on screen, so one that has changed again is not approved.
  const approving =
    (digest: string): Write =>
    async (client, options) => {
      const { revision, approved, access } = await client.approveTools(name, [digest], {
        namespace,
        ...options,
      })
      const diff = [{ field: 'approved', added: approved }]
      const changes = approved.map(() => ({ kind: 'ToolCatalog', namespace, name, action: 'update', diff }))
      // Gains are listed for tools alone.
      const message = `whoever is granted it will get ${approved.join()}`
      const warnings = kind && approved.length > 0 ? [{ code: 'unlisted-gain' as const, message }] : []
      return { revision, changes, access: access ?? { gained: [], lost: [] }, warnings }
    }

  return (
    <Loaded query={query}>
      {({ items }) => {
        const change = items.find((one) => one.name === tool && one.kind === kind)
        const { before, after } = change ?? {}
        if (!after) return <Empty title="This tool does not await approval" />
        const { digest, definition } = after
        if (!digest)
          return <Empty title="This tool cannot be approved">Its definition is too large to keep.</Empty>
        firstDigest.current ??= digest
        const review = (
          <>
            <Facts
              facts={{
                Route: route,
                [kindLabels[change?.kind ?? 'tool']]: <Name>{tool}</Name>,
                Change: before ? 'Its definition' : 'It is new',
              }}
            />
            <DefinitionDiff before={before?.definition} after={definition} />
          </>
        )
        if (!mayApprove) return review
        // Another definition starts at the form, so that it is read before it is planned.
        return (
          <ChangeFlow key={digest} prepare={() => approving(digest)}>
            {digest !== firstDigest.current && (
              <p className="notice warn">The definition has changed again. This is the present one.</p>
            )}
            {review}
          </ChangeFlow>
        )
      }}
    </Loaded>
  )
}
