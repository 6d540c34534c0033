import type { Client, Explanation, Manifest } from '@toolplane/client'
import type { GrantKind } from '@toolplane/model/schemaless'
import { partition } from 'es-toolkit'
import { type SubmitEvent, useId } from 'react'
import { navigate } from 'wouter/use-browser-location'
import { type PanelArguments, panelAddress } from '../data/address.ts'
import { useCatalog } from '../data/queries.ts'
import { needsTool, Steps } from '../decisions/why-panel.tsx'
import { Scope } from '../routes/grant-scope.tsx'
import { useCan } from '../session/session.ts'
import { Field } from '../ui/field.tsx'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded, Notes } from '../ui/states.tsx'
import { Names } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow } from './change-flow.tsx'
import { useExpiry } from './expiry.tsx'
import { ManifestBlock } from './managed-elsewhere.tsx'
import { newName } from './new-name.ts'

type Grant = Manifest<GrantKind>

/** What a call needs now: one given by its parts, a logged one, or a tool's call by the parties of a logged one. */
async function explainNow(
  client: Client,
  { decision, subject = '', route = '', tool, agent }: PanelArguments,
) {
  if (!decision) return client.explain({ subject, route, tool, agent })
  if (!tool) return client.explainDecision(decision, { now: true })
  const past = await client.decision(decision)
  const parties = { subject: past.caller ?? '', agent: past.agent, group: past.groups }
  return client.explain({ ...parties, route: past.route ?? '', tool })
}

function factsOf({ metadata, spec }: Grant) {
  if (!spec) return {}
  const Subject = <Names names={spec.subjects} />
  if ('agent' in spec) return { Subject, Agent: spec.agent }
  const Gives = <Scope scope={spec} />
  return { Subject, Route: `${metadata.namespace}/${spec.route}`, Gives }
}

function Form({ remedy, notes }: Explanation) {
  const expiry = useExpiry()
  const isAdmin = useCan()('admin')
  const [grants, beyond] = partition(remedy as Grant[], ({ kind }) => isAdmin || kind !== 'AgentGrant')
  const remains = beyond.map((grant) => (
    <div key={grant.metadata.name} className="stack tight">
      <p className="notice warn">The call stays refused until a cluster admin applies this.</p>
      <ManifestBlock object={grant} />
    </div>
  ))
  if (grants.length === 0) return remains
  const prepare = (reason?: string) =>
    expiry.applying(
      grants.map((grant) => ({
        ...grant,
        metadata: { ...grant.metadata, name: newName('allow', ...(grant.spec?.subjects ?? [])) },
        spec: { ...grant.spec, reason },
      })),
    )
  return (
    <ChangeFlow prepare={prepare} remains={remains}>
      <p className="muted">This is the least access that allows the call.</p>
      {grants.map((grant) => (
        <Facts key={grant.metadata.name} facts={factsOf(grant)} />
      ))}
      {remains}
      <Notes notes={notes.filter(({ code }) => code === 'not-logged')} tone="warn" />
      {expiry.field}
    </ChangeFlow>
  )
}

function ChooseTool({ route, args }: { route: string; args: PanelArguments }) {
  const list = useId()
  const tools = useCatalog(route).data?.items.filter(({ state }) => state === 'exposed') ?? []
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault()
    navigate(panelAddress('allow', { ...args, tool: String(new FormData(event.currentTarget).get('tool')) }))
  }
  return (
    <form className="stack" onSubmit={submit}>
      <p className="muted">The caller was refused as they connected, before they named a tool.</p>
      <Field label="The tool that they need">
        <input name="tool" list={list} required spellCheck={false} autoComplete="off" />
      </Field>
      <datalist id={list}>
        {tools.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <div className="actions">
        <button type="submit" className="primary">
          Continue
        </button>
      </div>
    </form>
  )
}

export const GrantRemedy = (args: PanelArguments) => (
  <Loaded query={useAsOpened((client) => explainNow(client, args))}>
    {(explanation) => {
      const { allowed, remedy, decision, steps, notes } = explanation
      if (remedy) return <Form {...explanation} />
      if (needsTool(explanation))
        return <ChooseTool route={decision?.route ?? args.route ?? ''} args={args} />
      if (allowed) return <Empty title="The grants allow this call now" />
      return (
        <>
          <Empty title="No grant can be suggested for this call" />
          <Steps steps={steps.filter(({ passed }) => !passed)} />
          <Notes notes={notes} />
        </>
      )
    }}
  </Loaded>
)
