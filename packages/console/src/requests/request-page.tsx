import { useMutation } from '@tanstack/react-query'
import type { AccessRequestAnswer, ApprovalPlan } from '@toolplane/client'
import { upperFirst } from 'es-toolkit'
import { useState } from 'react'
import { WriteFailure } from '../changes/write-failure.tsx'
import { useDraft } from '../data/drafts.ts'
import { refresh } from '../data/live-updates.ts'
import { useOwn } from '../me/own-query.ts'
import { useSession } from '../session/session.ts'
import { Field } from '../ui/field.tsx'
import { Facts, Page } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'
import { Name, Names, Sentence, Time } from '../ui/text.tsx'
import { Requester, State } from './requests-page.tsx'

const Gains = ({ tools, others, until }: ApprovalPlan) => (
  <section className="notice good stack tight" aria-label="What they would gain">
    <strong>
      If you approve now, until <Time>{until}</Time> they gain
    </strong>
    {tools.length > 0 && <Names names={tools} most={Infinity} />}
    {others.length > 0 && (
      <p>
        Any other tool, now or later, that matches <Names names={others} most={Infinity} />
      </p>
    )}
    {tools.length + others.length === 0 && <p>Nothing that they do not have.</p>}
  </section>
)

function Verdicts({ request: { id, mayJudge, plan, obstacle } }: { request: AccessRequestAnswer }) {
  const { client } = useSession()
  const [reason, setReason] = useDraft('reason', '')
  // The page follows the present, so a plan could change under the pointer.
  const [read, setRead] = useState(plan?.version)
  const closing = useMutation({
    mutationFn: (verb: 'approve' | 'deny' | 'cancel') =>
      client.requests[verb](id, { reason, ifVersion: read }),
    onSettled: () => void refresh(),
  })
  return (
    <fieldset className="stack" disabled={closing.isPending || closing.isSuccess}>
      {plan && <Gains {...plan} />}
      {obstacle && (
        <p className="notice warn">
          It cannot be approved. <Sentence>{obstacle}</Sentence>.
        </p>
      )}
      {plan && plan.version !== read && (
        <div className="notice warn spread" role="alert">
          What this would give has changed since you opened it.
          <button type="button" onClick={() => setRead(plan.version)}>
            I have read it again
          </button>
        </div>
      )}
      <Field label="Comment" hint="Optional. Kept in the history.">
        <input value={reason} onChange={({ target }) => setReason(target.value)} />
      </Field>
      {closing.error && <WriteFailure error={closing.error} />}
      <div className="actions">
        <button type="button" onClick={() => closing.mutate(mayJudge ? 'deny' : 'cancel')}>
          {mayJudge ? 'Deny' : 'Cancel request'}
        </button>
        {plan && (
          <button
            type="button"
            className="primary"
            disabled={plan.version !== read}
            onClick={() => closing.mutate('approve')}
          >
            Approve
          </button>
        )}
      </div>
    </fieldset>
  )
}

const timeOf = (time?: string) => time && <Time>{time}</Time>

export function RequestPage({ id }: { id: string }) {
  const query = useOwn(['request', id], (client, call) => client.requests.get(id, call), 2000)
  return (
    <Page title="Request for access">
      <Loaded query={query}>
        {(request) => (
          <div className="card narrow stack">
            <Facts
              facts={{
                State: <State {...request} />,
                Requester: <Requester {...request} />,
                Route: <Name>{request.route}</Name>,
                Tools: <Names names={request.tools} most={Infinity} />,
                For: request.duration,
                Reason: <bdi className="wraps">{request.reason}</bdi>,
                Asked: timeOf(request.createdAt),
                Lapses: timeOf(request.lapsesAt),
                [`${upperFirst(request.state)} by`]: request.closedBy && <Name>{request.closedBy}</Name>,
                Comment: request.comment && <bdi className="wraps">{request.comment}</bdi>,
                'Access ends': request.revoked ? 'It was revoked' : timeOf(request.until),
              }}
            />
            {request.state === 'pending' && <Verdicts request={request} />}
          </div>
        )}
      </Loaded>
    </Page>
  )
}
