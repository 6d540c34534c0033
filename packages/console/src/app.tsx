import { QueryClientProvider } from '@tanstack/react-query'
import { hasRole } from '@toolplane/client'
import { Redirect, Route, Switch } from 'wouter'
import { AgentsPage } from './agents/agents-page.tsx'
import { BlocksPage } from './blocks/blocks-page.tsx'
import { queryClient } from './data/query-client.ts'
import { DecisionsPage } from './decisions/decisions-page.tsx'
import { UnusedPage } from './decisions/unused-page.tsx'
import { GatewaysPage } from './gateways/gateways-page.tsx'
import { HistoryPage } from './history/history-page.tsx'
import { LinkCallbackPage, LinkPage } from './links/link-page.tsx'
import { MyToolsPage } from './me/my-tools-page.tsx'
import { AskPage } from './requests/ask-page.tsx'
import { RequestPage } from './requests/request-page.tsx'
import { RequestsPage } from './requests/requests-page.tsx'
import { RoutePage } from './routes/route-page.tsx'
import { RoutesPage } from './routes/routes-page.tsx'
import { useSession } from './session/session.ts'
import { SignedIn } from './session/signed-in.tsx'
import { Shell } from './shell/shell.tsx'
import { TeamsPage } from './teams/teams-page.tsx'
import { ToolsetPage } from './toolsets/toolset-page.tsx'
import { ToolsetsPage } from './toolsets/toolsets-page.tsx'
import { Page } from './ui/page.tsx'
import { Empty } from './ui/states.tsx'

/** With no identity provider, as in `dev`, someone with a role has come to run the installation. */
function FirstPage() {
  const { identity, signInAgain } = useSession()
  return <Redirect to={!signInAgain && hasRole(identity) ? '/routes' : '/my-tools'} replace />
}

export const App = () => (
  <QueryClientProvider client={queryClient}>
    <SignedIn>
      <Shell>
        <Switch>
          <Route path="/">
            <FirstPage />
          </Route>
          <Route path="/my-tools" component={MyToolsPage} />
          <Route path="/requests" component={RequestsPage} />
          <Route path="/requests/:id">{({ id }) => <RequestPage key={id} id={id} />}</Route>
          <Route path="/request/:namespace/:name">{(params) => <AskPage {...params} />}</Route>
          <Route path="/routes" component={RoutesPage} />
          <Route path="/routes/:namespace/:name/:tab?">
            {(params) => <RoutePage key={`${params.namespace}/${params.name}`} {...params} />}
          </Route>
          <Route path="/toolsets" component={ToolsetsPage} />
          <Route path="/toolsets/:namespace/:name">{(params) => <ToolsetPage {...params} />}</Route>
          <Route path="/link/:namespace/:name">{(params) => <LinkPage {...params} />}</Route>
          <Route path="/linked/:server" component={LinkCallbackPage} />
          <Route path="/decisions" component={DecisionsPage} />
          <Route path="/unused" component={UnusedPage} />
          <Route path="/history" component={HistoryPage} />
          <Route path="/teams" component={TeamsPage} />
          <Route path="/agents" component={AgentsPage} />
          <Route path="/blocks" component={BlocksPage} />
          <Route path="/gateways" component={GatewaysPage} />
          <Route>
            <Page title="Not found">
              <Empty title="There is no page at this address">Choose one from the menu.</Empty>
            </Page>
          </Route>
        </Switch>
      </Shell>
    </SignedIn>
  </QueryClientProvider>
)
