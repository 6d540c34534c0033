import { Close } from '@radix-ui/react-dialog'
import { useMutation } from '@tanstack/react-query'
import { randomKey } from '@toolplane/client'
import { warningsOfWrite } from '@toolplane/client/caveats'
import type { ReactNode, SubmitEvent } from 'react'
import { useDraft } from '../data/drafts.ts'
import { useSession } from '../session/session.ts'
import { Field } from '../ui/field.tsx'
import { Failure, Notes } from '../ui/states.tsx'
import { useReread } from './as-opened.ts'
import { type Outcome, Plan } from './plan.tsx'
import { RemainingAccess } from './remaining-access.tsx'
import { RolloutProgress } from './rollout-progress.tsx'
import { type Planned, useSending, type Write } from './sending.ts'
import { StandingBlocks } from './standing-blocks.tsx'
import { isOutdated, WriteFailure } from './write-failure.tsx'

export type { Write }

export const applying =
  (documents: object): Write =>
  (client, options) =>
    client.apply(documents, options)

interface Props {
  /** Fixes the write from the form as it stands. */
  prepare(reason?: string): Write
  /** What the change leaves in place, shown with its plan and its rollout. */
  remains?: ReactNode
  /** The same, where that follows from the plan. Default: the access of those whom it takes out of something. */
  leaves?(plan: Outcome): ReactNode
  /** What can be known only once its revision is enforced. */
  onceEnforced?(revision: number): ReactNode
  children: ReactNode
}

const steps = ['Describe', 'Review', 'Roll out']

const accessLeft = (plan: Outcome) => <RemainingAccess plan={plan} />

/** Every change goes this way: a form, its plan, a write tied to the planned revision, and the rollout. */
export function ChangeFlow({ prepare, remains, leaves = accessLeft, onceEnforced, children }: Props) {
  const { client } = useSession()
  const [typed, setTyped] = useDraft('reason', '')
  const writing = useSending()
  const planning = useMutation({
    onMutate: () => writing.reset(),
    async mutationFn(): Promise<Planned> {
      const reason = typed.trim() || undefined
      const write = prepare(reason)
      return { write, reason, key: randomKey(), plan: await write(client, { reason, dryRun: true }) }
    },
  })
  const { reread, rereading } = useReread(() => planning.mutate())
  const planned = planning.data
  const step = writing.data ? 2 : planned ? 1 : 0
  const outdated = isOutdated(planning.error ?? writing.error)
  const busy = planning.isPending || writing.isPending || rereading
  const unchanged = planned && (
    <>
      {remains}
      {leaves(planned.plan)}
      <StandingBlocks changes={planned.plan.changes} />
    </>
  )
  function goBack() {
    planning.reset()
    if (!outdated) writing.reset()
  }
  function submit(event: SubmitEvent) {
    event.preventDefault()
    if (outdated) void reread()
    else planning.mutate()
  }

  return (
    <>
      <ol className="steps" aria-label="Steps">
        {steps.map((name, index) => (
          <li key={name} aria-current={index === step ? 'step' : undefined}>
            {name}
          </li>
        ))}
      </ol>
      {step === 0 && (
        <form onSubmit={submit}>
          <fieldset className="stack" disabled={busy}>
            {children}
            <Field label="Reason" hint="Kept in the history.">
              <input value={typed} onChange={({ target }) => setTyped(target.value)} />
            </Field>
            {planning.error && (
              <Failure
                title={outdated ? 'This has changed since you opened it' : 'This cannot be applied'}
                error={planning.error}
              />
            )}
            <div className="actions">
              <Close>Cancel</Close>
              <button type="submit" className="primary">
                {outdated ? 'Plan again' : 'Review plan'}
              </button>
            </div>
          </fieldset>
        </form>
      )}
      {step === 1 && planned && (
        <>
          {unchanged}
          <Plan plan={planned.plan} />
          {writing.isPending && writing.isAnswerLost && (
            <p className="notice warn" role="status">
              The answer was lost. Finding out what happened; this will not be stored twice.
            </p>
          )}
          {writing.error && (
            <WriteFailure error={writing.error} title={outdated ? 'This plan is out of date' : undefined} />
          )}
          <fieldset className="actions" disabled={busy}>
            <button type="button" onClick={goBack}>
              Back
            </button>
            <button
              type="button"
              className="primary"
              disabled={planned.plan.changes.length === 0}
              onClick={() => (outdated ? reread() : writing.send(planned))}
            >
              {outdated ? 'Plan again' : 'Apply'}
            </button>
          </fieldset>
        </>
      )}
      {writing.data && (
        <>
          <Notes notes={warningsOfWrite(writing.data).filter(({ code }) => code !== 'groups')} tone="warn" />
          <RolloutProgress revision={writing.data.revision}>
            {onceEnforced?.(writing.data.revision)}
          </RolloutProgress>
          {unchanged}
          <div className="actions">
            <Close className="primary" autoFocus>
              Done
            </Close>
          </div>
        </>
      )}
    </>
  )
}
