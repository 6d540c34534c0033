import type { Resource } from '@toolplane/client'
import { upperFirst } from 'es-toolkit'
import type { ReactNode } from 'react'
import { resourceKey, useObject } from '../data/queries.ts'
import { Decisions } from '../decisions/decisions-page.tsx'
import { History } from '../history/history-page.tsx'
import { useMayChange } from '../session/session.ts'
import { PageLink, PanelLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { AccessTab } from './access-tab.tsx'
import { ConnectTab } from './connect-tab.tsx'
import { GrantsTab } from './grants-tab.tsx'
import { Fault, Summary } from './readiness.tsx'
import { ToolsTab } from './tools-tab.tsx'

type Route = Resource<'ToolRoute'>

const tabs = new Map<string, (route: Route) => ReactNode>([
  ['access', (route) => <AccessTab route={resourceKey(route)} />],
  ['tools', (route) => <ToolsTab route={resourceKey(route)} />],
  ['grants', (route) => <GrantsTab route={resourceKey(route)} />],
  ['decisions', (route) => <Decisions route={resourceKey(route)} />],
  ['history', (route) => <History route={resourceKey(route)} />],
  ['connect', (route) => <ConnectTab route={route} />],
])

export function RoutePage({
  namespace,
  name,
  tab = 'access',
}: {
  namespace: string
  name: string
  tab?: string
}) {
  const key = `${namespace}/${name}`
  const query = useObject('ToolRoute', key)
  const route = query.error ? undefined : query.data
  const actions = useMayChange(namespace) && route && (
    <>
      <PanelLink className="button" panel="filter" args={{ route: key }}>
        Edit filter
      </PanelLink>
      <PanelLink className="button primary" panel="grant" args={{ route: key }}>
        Grant access
      </PanelLink>
    </>
  )
  return (
    <Page title={key} about={route && <Summary object={route} />} actions={actions}>
      {route && <Fault object={route} />}
      <nav className="tabs" aria-label="Route">
        {[...tabs.keys()].map((one) => (
          <PageLink key={one} to={`/routes/${key}/${one}`} aria-current={one === tab ? 'page' : undefined}>
            {upperFirst(one)}
          </PageLink>
        ))}
      </nav>
      {/* A deleted route still has its history, from which it can be brought back. */}
      {tab === 'history' && !route ? (
        query.error && <History route={key} />
      ) : (
        <Loaded query={query}>{tabs.get(tab) ?? (() => <Empty title="A route has no such tab" />)}</Loaded>
      )}
    </Page>
  )
}
