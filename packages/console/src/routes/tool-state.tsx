import type { CatalogItem } from '@toolplane/client'
import { Badge, Name } from '../ui/text.tsx'

export const stateLabels = {
  exposed: 'Exposed',
  filtered: 'Filtered',
  awaiting_approval: 'Awaiting approval',
}
export const kindLabels = {
  tool: 'Tool',
  prompt: 'Prompt',
  template: 'Resource template',
  instructions: 'Server text',
}
const tones = { exposed: 'good', filtered: 'plain', awaiting_approval: 'warn' } as const

export const ToolState = ({ tool: { state, entry } }: { tool: CatalogItem }) => (
  <>
    <Badge tone={tones[state]}>{stateLabels[state]}</Badge>{' '}
    <span className="muted">
      {entry === undefined ? (
        state === 'filtered' && 'no allow entry matches'
      ) : (
        <>
          by <Name>{entry}</Name>
        </>
      )}
    </span>
  </>
)
