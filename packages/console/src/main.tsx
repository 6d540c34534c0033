import { createRoot } from 'react-dom/client'
import { App } from './app.tsx'
import { takeLinkToken } from './session/credentials.ts'
import './styles/base.css'
import './styles/layout.css'
import './styles/controls.css'
import './styles/data.css'

takeLinkToken()
// A link that differs only in its fragment does not load the page again.
addEventListener('hashchange', () => takeLinkToken() && location.reload())
// Back would otherwise bring up the page as it was before a sign-out.
addEventListener('pageshow', ({ persisted }) => persisted && location.reload())

createRoot(document.getElementById('root') as HTMLElement).render(<App />)
