import type { Decision } from '@toolplane/client'
import { Badge } from '../ui/text.tsx'

export function Verdict({ allowed, breakGlass }: Pick<Decision, 'allowed' | 'breakGlass'>) {
  if (breakGlass) return <Badge tone="warn">Break-glass</Badge>
  return <Badge tone={allowed ? 'good' : 'bad'}>{allowed ? 'Allowed' : 'Refused'}</Badge>
}
