import { useMutation } from '@tanstack/react-query'
import { ApiError, type OwnRequestPolicy } from '@toolplane/client'
import { durationSeconds, entriesBeyond, limits } from '@toolplane/model/schemaless'
import { maxBy, uniqBy } from 'es-toolkit'
import type { SubmitEvent } from 'react'
import { navigate } from 'wouter/use-browser-location'
import { WriteFailure } from '../changes/write-failure.tsx'
import { useParam } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { refresh } from '../data/live-updates.ts'
import { allPages } from '../data/queries.ts'
import { useOwn } from '../me/own-query.ts'
import { useSession } from '../session/session.ts'
import { Field } from '../ui/field.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { linesOf, reveal } from '../ui/text.tsx'

const usualDurations = ['15m', '1h', '4h', '8h', '1d', '7d', '30d']

function Form({ route, policies }: { route: string; policies: OwnRequestPolicy[] }) {
  const { client, signInAgain, idToken } = useSession()
  // The address holds no reason, so that no link can put words in someone's mouth.
  const linked = new URLSearchParams(location.search).getAll('tool').join('\n')
  const [draft, setDraft] = useDraft(`request for ${linked}`, { tools: linked, duration: '1h', reason: '' })
  const [glass, setGlass] = useParam('glass')
  const edit =
    (field: keyof typeof draft) =>
    ({ target }: { target: { value: string } }) =>
      setDraft({ ...draft, [field]: target.value })

  const tools = linesOf(draft.tools)
  const covering = policies.filter((policy) => entriesBeyond(policy.tools, tools).length === 0)
  const fitting = covering.length > 0 ? covering : policies
  const [judged, own] = [false, true].map((sort) => fitting.some(({ selfApprove }) => selfApprove === sort))
  const breakGlass = !!own && (!judged || glass === 'yes')
  const chosen = fitting.filter(({ selfApprove }) => selfApprove === breakGlass)
  const most = maxBy(chosen, ({ maxDuration }) => durationSeconds(maxDuration))?.maxDuration ?? ''
  const shorter = usualDurations.filter((one) => durationSeconds(one) <= durationSeconds(most))
  const durations = uniqBy([...shorter, most], durationSeconds)
  const duration = durations.includes(draft.duration) ? draft.duration : (durations.at(-1) ?? '')

  const asking = useMutation({
    async mutationFn() {
      const asked = { route, tools, duration, reason: draft.reason, breakGlass }
      return client.requests.ask({ ...asked, idToken: breakGlass ? await idToken?.() : undefined })
    },
    onSuccess({ id }) {
      void refresh()
      navigate(`/requests/${id}`)
    },
  })
  const isStale =
    asking.error instanceof ApiError && asking.error.problem.type.endsWith(':fresh-sign-in-needed')
  function submit(event: SubmitEvent) {
    event.preventDefault()
    asking.mutate()
  }

  const offered = [...new Set(policies.flatMap((policy) => policy.tools))].map(reveal).join(', ')
  return (
    <form className="card narrow" onSubmit={submit}>
      <fieldset className="stack" disabled={asking.isPending}>
        <Field label="Tools" hint={`One on each line. You may ask for ${offered}.`}>
          <textarea required spellCheck={false} value={draft.tools} onChange={edit('tools')} />
        </Field>
        <Field label="For how long" hint="The time starts at approval.">
          <select value={duration} onChange={edit('duration')}>
            {durations.map((one) => (
              <option key={one}>{one}</option>
            ))}
          </select>
        </Field>
        <Field label="Reason" hint="For the approver and the history.">
          <input required maxLength={limits.reasonLength} value={draft.reason} onChange={edit('reason')} />
        </Field>
        {judged && own && (
          <label className="row">
            <input type="checkbox" checked={breakGlass} onChange={() => setGlass(breakGlass ? '' : 'yes')} />
            This is an emergency, and cannot wait for an approver
          </label>
        )}
        {breakGlass && (
          <p className="notice warn">
            You get access at once. It is marked as break-glass in the history, and so is each call that you
            make with it.
          </p>
        )}
        {asking.error && <WriteFailure title="The request was refused" error={asking.error} />}
        <div className="actions">
          {isStale && signInAgain ? (
            <button type="button" className="primary" onClick={signInAgain}>
              Sign in again
            </button>
          ) : (
            <button type="submit" className="primary">
              {breakGlass ? 'Break the glass' : 'Send request'}
            </button>
          )}
        </div>
      </fieldset>
    </form>
  )
}

export function AskPage({ namespace, name }: { namespace: string; name: string }) {
  const route = `${namespace}/${name}`
  const query = useOwn(['request-policies', route], (client, call) =>
    allPages((page) => client.me.requestPolicies({ route, ...call, ...page })),
  )
  return (
    <Page title="Ask for access" about={`To tools of ${reveal(route)}, for a time.`}>
      <Loaded query={query}>
        {({ items }) =>
          items.length > 0 ? (
            <Form key={route} route={route} policies={items} />
          ) : (
            <div className="card">
              <Empty title="There is nothing here that you may ask for">
                Check that you are signed in as the same person as in your client, or ask an administrator.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  )
}
