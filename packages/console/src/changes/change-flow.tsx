import { Close } from '@radix-ui/react-dialog'
import { useMutation } from '@tanstack/react-query'
import { ApiError, type Client, type PlanOptions } from '@toolplane/client'
import { type ReactNode, type SubmitEvent, useState } from 'react'
import { refresh } from '../data/live-updates.ts'
import { useSession } from '../session/session.ts'
import { Field } from '../ui/field.tsx'
import { Failure, Notes } from '../ui/states.tsx'
import { type Outcome, Plan } from './plan.tsx'
import { RolloutProgress } from './rollout-progress.tsx'

/** One write. It is sent twice: as a dry run, and then for real. */
export type Write = (client: Client, options: PlanOptions) => Promise<Outcome>

export const applying =
  (documents: object): Write =>
  (client, options) =>
    client.apply(documents, options)

interface Props {
  /** Fixes the write from the form as it stands. */
  prepare(reason?: string): Write
  /** What the change leaves in place, shown with its plan and its rollout. */
  remains?: ReactNode
  children: ReactNode
}

const steps = ['Describe', 'Review', 'Roll out']

/** Every change goes this way: a form, its plan, a write tied to the planned revision, and the rollout. */
export function ChangeFlow({ prepare, remains, children }: Props) {
  const { client } = useSession()
  const [typed, setTyped] = useState('')
  const reason = typed.trim() || undefined
  const writing = useMutation({
    mutationFn: ({ write, plan }: { write: Write; plan: Outcome }) =>
      write(client, { reason, plannedAt: plan.revision }),
    onSettled: () => void refresh(),
  })
  const planning = useMutation({
    onMutate: () => writing.reset(),
    async mutationFn() {
      const write = prepare(reason)
      return { write, plan: await write(client, { reason, dryRun: true }) }
    },
  })
  const planned = planning.data
  const step = writing.data ? 2 : planned ? 1 : 0
  const outdated = writing.error instanceof ApiError && writing.error.status === 409
  function submit(event: SubmitEvent) {
    event.preventDefault()
    planning.mutate()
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
          <fieldset className="stack" disabled={planning.isPending}>
            {children}
            <Field label="Reason" hint="Kept in the history.">
              <input value={typed} onChange={({ target }) => setTyped(target.value)} />
            </Field>
            {planning.error && <Failure title="This cannot be applied" error={planning.error} />}
            <div className="actions">
              <Close>Cancel</Close>
              <button type="submit" className="primary">
                Review plan
              </button>
            </div>
          </fieldset>
        </form>
      )}
      {step === 1 && planned && (
        <>
          {remains}
          <Plan plan={planned.plan} />
          {writing.error && (
            <Failure
              title={outdated ? 'This plan is out of date' : 'The write failed'}
              error={writing.error}
            />
          )}
          <fieldset className="actions" disabled={writing.isPending}>
            <button type="button" onClick={() => planning.reset()}>
              Back
            </button>
            <button
              type="button"
              className="primary"
              disabled={planned.plan.changes.length === 0}
              onClick={() => (outdated ? planning.mutate() : writing.mutate(planned))}
            >
              {outdated ? 'Plan again' : 'Apply'}
            </button>
          </fieldset>
        </>
      )}
      {writing.data && (
        <>
          <Notes notes={writing.data.warnings} tone="warn" />
          <RolloutProgress revision={writing.data.revision} />
          {remains}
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
