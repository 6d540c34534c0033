import { revealDefinition } from '@toolplane/model/schemaless'
import type { PanelArguments } from '../data/address.ts'
import { useCatalog } from '../data/queries.ts'
import { CodeBlock } from '../ui/copy.tsx'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Name } from '../ui/text.tsx'
import { kindLabels, ToolState } from './tool-state.tsx'

export const ToolPanel = ({ route = '', tool: name, kind }: PanelArguments) => (
  <Loaded query={useCatalog(route, true)}>
    {({ items }) => {
      const tool = items.find((one) => one.name === name && one.kind === kind)
      if (!tool) return <Empty title="The route has no such tool" />
      return (
        <>
          <Facts
            facts={{
              [kindLabels[tool.kind ?? 'tool']]: <Name>{tool.name}</Name>,
              Route: route,
              State: <ToolState tool={tool} />,
              'Known from': tool.source === 'probe' ? 'A probe of the upstream' : "A caller's list",
            }}
          />
          {tool.definition ? (
            <CodeBlock label="Definition" text={revealDefinition(tool.definition)} />
          ) : (
            <Empty title="Its definition is too large to keep" />
          )}
        </>
      )
    }}
  </Loaded>
)
