import type { Explanation } from '@toolplane/client'
import { describeRules, isCaller, limits, splitKey } from '@toolplane/model/schemaless'
import { Check, X } from 'lucide-react'
import { useBlocksOf } from '../changes/standing-blocks.tsx'
import type { PanelArguments } from '../data/address.ts'
import { useRead } from '../data/queries.ts'
import { useMayChange } from '../session/session.ts'
import { PanelLink, RouteLink, ToolsetLink } from '../ui/links.tsx'
import { Facts, Section } from '../ui/page.tsx'
import { Loaded, Notes } from '../ui/states.tsx'
import { Name, Names, Sentence, Time, Wrappable } from '../ui/text.tsx'
import { argumentsOf, describeOutcome } from './call-details.ts'
import { describeReason } from './reasons.ts'

export const Steps = ({ steps }: Pick<Explanation, 'steps'>) => (
  <ol className="card list checks">
    {steps.map(({ step, passed, message, via = [] }) => (
      <li key={step} className={passed ? 'good' : 'bad'}>
        {passed ? <Check role="img" aria-label="Passed" /> : <X role="img" aria-label="Failed" />}
        <div>
          <Wrappable>{message}</Wrappable>
          {via.map(({ request, grant, holder, entry, expiresAt, readOnly, arguments: rules }) => (
            <small key={JSON.stringify([grant, holder, entry])}>
              {grant}, held by <Name>{holder}</Name>
              {entry && (
                <>
                  , entry <Name>{entry}</Name>
                </>
              )}
              {readOnly && ', while read-only'}
              {rules && (
                <>
                  , only with <Name>{describeRules(rules)}</Name>
                </>
              )}
              {expiresAt && (
                <>
                  , until <Time>{expiresAt}</Time>
                </>
              )}
              {request && (
                <>
                  , approved by <Name>{request.approvedBy}</Name> for <q>{request.reason}</q>
                </>
              )}
            </small>
          ))}
        </div>
      </li>
    ))}
  </ol>
)

export const Outcome = ({ allowed, reason }: Pick<Explanation, 'allowed' | 'reason'>) => (
  <div className={`notice ${allowed ? 'good' : 'bad'}`} role="status">
    <strong>{allowed ? 'Allowed' : 'Refused'}</strong>
    <p>{describeReason(reason)}</p>
  </div>
)

/** The caller was refused as they connected, so what to grant depends on the tool that they are after. */
export const needsTool = ({ notes }: Explanation): boolean => notes.some(({ code }) => code === 'name-a-tool')

/** They go by the Blocks of now, whenever the call was made. */
function BlockActions({ subject, agent }: { subject: string; agent?: string }) {
  const parties = agent ? [subject, `agent:${agent}`] : [subject]
  const { data: holds = [] } = useBlocksOf(parties)
  const blocked = parties.filter((party) => holds.some((hold) => hold.subject === party))
  return (
    <>
      {!blocked.includes(subject) && (
        <PanelLink className="button" panel="block" args={{ subject }}>
          Block subject
        </PanelLink>
      )}
      {blocked.map((party) => (
        <PanelLink key={party} className="button" panel="unblock" args={{ subject: party }}>
          {party === subject ? 'Lift block' : "Lift the agent's block"}
        </PanelLink>
      ))}
    </>
  )
}

function Why({ explanation, args }: { explanation: Explanation; args: PanelArguments }) {
  const { decision, steps, notes, remedy, openFga, revision } = explanation
  const { subject, route, tool, agent } = decision ? { ...decision, subject: decision.caller } : args
  const { allowed, reason } = decision ?? explanation
  const mayGrant = useMayChange(route && splitKey(route).namespace)
  const isGranted = steps.some(
    ({ step, via }) => step === (tool ? 'tool-grant' : 'route-grant') && via?.length,
  )
  const mayBlock = useMayChange() && !!subject && (isCaller(subject) || subject.startsWith('agent:'))
  return (
    <>
      <Outcome allowed={allowed} reason={reason} />
      <Facts
        facts={{
          Subject: subject && <Name>{subject}</Name>,
          Agent: agent && <Name>{agent}</Name>,
          Route: route && <RouteLink route={route} />,
          Toolset: decision?.toolset && <ToolsetLink toolset={decision.toolset} />,
          Tool: tool && <Name>{tool}</Name>,
          Method: decision?.method && <Name>{decision.method}</Name>,
          Prompt: decision?.prompt && <Name>{decision.prompt}</Name>,
          Resource: decision?.resource && <Name>{decision.resource}</Name>,
          Arguments: decision?.arguments && (
            <Names names={argumentsOf(decision)} most={limits.loggedArguments} />
          ),
          Outcome: decision && describeOutcome(decision),
          Time: decision && <Time>{decision.time}</Time>,
          Code: !allowed && <code>{reason}</code>,
          Decision: decision && <code>{decision.id}</code>,
        }}
      />
      {steps.length > 0 && (
        <Section title="Checks" about={`In the order in which a bridge makes them, at revision ${revision}.`}>
          <Steps steps={steps} />
        </Section>
      )}
      {openFga?.status === 'disagrees' && (
        <p className="notice warn">
          <Sentence>{openFga.message}</Sentence>
        </p>
      )}
      <Notes notes={notes} />
      <div className="actions">
        {mayBlock && <BlockActions subject={subject} agent={agent} />}
        {mayGrant && isGranted && (
          <PanelLink className="button" panel="revoke" args={{ subject, route, tool }}>
            Revoke
          </PanelLink>
        )}
        {mayGrant && (remedy || needsTool(explanation)) && (
          <PanelLink className="button primary" panel="allow" args={args}>
            Allow this call
          </PanelLink>
        )}
      </div>
    </>
  )
}

export function WhyPanel(args: PanelArguments) {
  const { decision, subject = '', route = '', tool, agent } = args
  const query = useRead(['why', args], (client, { asOf }) =>
    decision ? client.explainDecision(decision) : client.explain({ subject, route, tool, agent, asOf }),
  )
  return <Loaded query={query}>{(explanation) => <Why explanation={explanation} args={args} />}</Loaded>
}
