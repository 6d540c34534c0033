import { useMutation } from '@tanstack/react-query'
import { type Client, mayBeStored, type PlanOptions, type WriteOnceOptions } from '@toolplane/client'
import { useContext, useEffect, useRef, useState } from 'react'
import { discardDraft, useDraft } from '../data/drafts.ts'
import { refresh } from '../data/live-updates.ts'
import { useSession } from '../session/session.ts'
import { LeaveWrite, type SentWrite } from './left-writes.tsx'
import type { Outcome } from './plan.tsx'

/** One write. It is sent twice: as a dry run, and then for real. */
export type Write = (client: Client, options: PlanOptions & WriteOnceOptions) => Promise<Outcome>

export interface Planned {
  write: Write
  plan: Outcome
  reason?: string
  /** Each Apply of one plan has the same Idempotency-Key. */
  key: string
}

/** Carries out a plan, and goes on until it knows what became of it, whether or not the panel stays open. */
export function useSending() {
  const { client } = useSession()
  const leave = useContext(LeaveWrite)
  const unsettled = useRef<SentWrite>(undefined)
  const [isAnswerLost, setAnswerLost] = useState(false)
  const [mayBeApplied, setMayBeApplied] = useDraft('may be applied', false)
  useEffect(() => () => unsettled.current && leave(unsettled.current), [leave])

  const mutation = useMutation({
    mutationFn({ write, plan, reason, key }: Planned) {
      const answer = write(client, {
        reason,
        plannedAt: plan.revision,
        idempotencyKey: key,
        findOutSeconds: Infinity,
        onLostAnswer: () => setAnswerLost(true),
      })
      unsettled.current = { key, plan, answer }
      return answer
    },
    onSettled: () => void refresh(),
  })

  function send(planned: Planned) {
    setAnswerLost(false)
    setMayBeApplied(true)
    // This runs only while the panel is open, so the draft is still this form's.
    mutation.mutate(planned, {
      onSettled(_, error) {
        if (mayBeStored(error)) return
        unsettled.current = undefined
        if (error) setMayBeApplied(false)
        else discardDraft()
      },
    })
  }
  return { ...mutation, send, isAnswerLost, mayBeApplied }
}
