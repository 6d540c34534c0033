import type { Manifest } from '@toolplane/client'
import type { GrantKind } from '@toolplane/model/schemaless'
import type { PanelArguments } from '../data/address.ts'
import { explain } from '../decisions/explanation.ts'
import { Scope } from '../routes/grant-scope.tsx'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Names } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { applying, ChangeFlow } from './change-flow.tsx'
import { useExpiry } from './expiry.tsx'
import { newName } from './new-name.ts'

type Grant = Manifest<GrantKind>

function factsOf({ metadata, spec }: Grant) {
  if (!spec) return {}
  const Subject = <Names names={spec.subjects} />
  if ('agent' in spec) return { Subject, Agent: spec.agent }
  const Tools = <Scope scope={spec} />
  return { Subject, Route: `${metadata.namespace}/${spec.route}`, Tools }
}

function Form({ grants }: { grants?: Grant[] }) {
  const expiry = useExpiry()
  if (!grants)
    return (
      <Empty title="There is nothing to grant">The call is allowed now, or no grant would allow it.</Empty>
    )
  const prepare = (reason?: string) =>
    applying(
      grants.map((grant) => ({
        ...grant,
        metadata: { ...grant.metadata, name: newName('allow', ...(grant.spec?.subjects ?? [])) },
        spec: { ...grant.spec, expiresAt: expiry.expiresAt(), reason },
      })),
    )
  return (
    <ChangeFlow prepare={prepare}>
      <p className="muted">This is the least access that allows the call.</p>
      {grants.map((grant) => (
        <Facts key={grant.metadata.name} facts={factsOf(grant)} />
      ))}
      {expiry.field}
    </ChangeFlow>
  )
}

export const GrantRemedy = (args: PanelArguments) => (
  <Loaded query={useAsOpened((client) => explain(client, args))}>
    {({ remedy }) => <Form grants={remedy as Grant[] | undefined} />}
  </Loaded>
)
