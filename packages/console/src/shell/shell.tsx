import { hasRole } from '@toolplane/client'
import {
  Activity,
  Ban,
  Bot,
  Clock,
  Inbox,
  Layers,
  LogOut,
  Menu,
  Scissors,
  Server,
  Users,
  Waypoints,
  Wrench,
} from 'lucide-react'
import { type ReactNode, useState } from 'react'
import { ErrorBoundary } from 'react-error-boundary'
import { useLocation } from 'wouter'
import { useDraftsOf } from '../data/drafts.ts'
import { WaitingCount } from '../requests/requests-page.tsx'
import { useCan, useSession } from '../session/session.ts'
import { PageLink } from '../ui/links.tsx'
import { Failure } from '../ui/states.tsx'
import { counted, Wrappable } from '../ui/text.tsx'
import mark from './mark.svg'
import { Panels } from './panels.tsx'
import { RevisionBar } from './revision-bar.tsx'

const pages = [
  { path: '/my-tools', title: 'My tools', Icon: Wrench, forAnyone: true },
  { path: '/requests', title: 'Requests', Icon: Inbox, forAnyone: true, Note: WaitingCount },
  { path: '/routes', title: 'Routes', Icon: Waypoints },
  { path: '/toolsets', title: 'Toolsets', Icon: Layers },
  { path: '/decisions', title: 'Decisions', Icon: Activity },
  { path: '/unused', title: 'Unused access', Icon: Scissors },
  { path: '/history', title: 'History', Icon: Clock },
  { path: '/teams', title: 'Teams', Icon: Users, clusterWide: true },
  { path: '/agents', title: 'Agents', Icon: Bot, clusterWide: true },
  { path: '/blocks', title: 'Blocks', Icon: Ban, clusterWide: true },
  { path: '/gateways', title: 'Gateways', Icon: Server, clusterWide: true },
]

const crashed = ({ error }: { error: unknown }) => (
  <Failure title="The console failed" error={error as Error} retry={() => location.reload()} />
)

export function Shell({ children }: { children: ReactNode }) {
  const { identity, signOut } = useSession()
  const { subject, displayName, clusterRole, namespaces } = identity
  const [here] = useLocation()
  const [menuOpen, setMenuOpen] = useState(false)
  const can = useCan()
  useDraftsOf(subject)
  const roles = clusterRole ? `Cluster ${clusterRole}` : counted(namespaces.length, 'namespace')
  return (
    <div className="shell">
      <a className="skip button" href="#content">
        Skip to content
      </a>
      <nav className="sidebar" aria-label="Pages">
        <div className="brand">
          <img src={mark} alt="" /> Toolplane
          <button
            type="button"
            className="quiet menu"
            aria-expanded={menuOpen}
            onClick={() => setMenuOpen(!menuOpen)}
          >
            <Menu /> Menu
          </button>
        </div>
        {pages
          .filter(
            ({ forAnyone, clusterWide }) => forAnyone || (clusterWide ? can('viewer') : hasRole(identity)),
          )
          .map(({ path, title, Icon, Note }) => (
            <PageLink
              key={path}
              to={path}
              aria-current={here.startsWith(path) ? 'page' : undefined}
              onClick={() => setMenuOpen(false)}
            >
              <Icon /> {title} {Note && <Note />}
            </PageLink>
          ))}
        <div className="account spread">
          <div>
            <strong title={subject}>
              <Wrappable>{displayName ?? subject}</Wrappable>
            </strong>
            <small>{hasRole(identity) ? roles : 'No role'}</small>
          </div>
          <button type="button" className="quiet" aria-label="Sign out" title="Sign out" onClick={signOut}>
            <LogOut />
          </button>
        </div>
      </nav>
      {hasRole(identity) && <RevisionBar />}
      <main id="content" className="stack" tabIndex={-1}>
        <ErrorBoundary fallbackRender={crashed} resetKeys={[here]}>
          {children}
          <Panels />
        </ErrorBoundary>
      </main>
    </div>
  )
}
