import { useMutation } from '@tanstack/react-query'
import {
  ApiError,
  type Client,
  mayBeStored,
  type PlanOptions,
  type WriteOnceOptions,
} from '@toolplane/client'
import { useEffect, useRef, useState } from 'react'
import { discardDraft } from '../data/drafts.ts'
import { refresh } from '../data/live-updates.ts'
import { idOfObject } from '../history/object-changes.tsx'
import { useSession } from '../session/session.ts'
import { messageOf } from '../ui/states.tsx'
import { counted } from '../ui/text.tsx'
import type { Outcome } from './plan.tsx'
import { addWrite, forgetWrites, isSettled, updateWrite } from './sent-writes.ts'

/** One write. It is sent twice: as a dry run, and then for real. */
export type Write = (client: Client, options: PlanOptions & WriteOnceOptions) => Promise<Outcome>

export interface Planned {
  write: Write
  plan: Outcome
  reason?: string
  /** Each Apply of one plan has the same Idempotency-Key. */
  key: string
}

function describe({ changes: [first, ...others] }: Outcome): string {
  const more = others.length > 0 ? `, and ${counted(others.length, 'other change')}` : ''
  return first ? `${first.action} ${idOfObject(first)}${more}` : ''
}

const forgetSeen = () => forgetWrites((write) => write.inPanel && isSettled(write))

/** Such a refusal comes before the API looks for an earlier write with the same key. */
const isOfRights = (error: Error) => error instanceof ApiError && [401, 403].includes(error.status)

/** Carries out a plan, and goes on until it knows what became of it, whether or not the panel stays open. */
export function useSending() {
  const { client, identity } = useSession()
  const sent = useRef<{ key: string; address: string }>(undefined)
  const doubt = useRef<{ key: string; error: Error }>(undefined)
  const [isAnswerLost, setAnswerLost] = useState(false)
  useEffect(() => {
    addEventListener('pagehide', forgetSeen)
    return () => {
      removeEventListener('pagehide', forgetSeen)
      if (!sent.current) return
      // A panel that goes while the address stays was not closed: the sign-in ended, perhaps before anyone read it.
      if (location.href !== sent.current.address) forgetSeen()
      updateWrite(sent.current.key, { inPanel: false })
    }
  }, [])

  const mutation = useMutation({
    mutationFn: ({ write, plan, reason, key }: Planned) =>
      write(client, {
        reason,
        plannedAt: plan.revision,
        idempotencyKey: key,
        findOutSeconds: Infinity,
        onLostAnswer: () => setAnswerLost(true),
      }).catch((error) => {
        if (mayBeStored(error)) doubt.current = { key, error }
        throw doubt.current?.key === key && isOfRights(error) ? doubt.current.error : error
      }),
    onSuccess: ({ revision }, { key }) => updateWrite(key, { sending: false, revision }),
    onError: (error, { key }) =>
      updateWrite(key, { sending: false, refusal: mayBeStored(error) ? undefined : messageOf(error) }),
    onSettled: () => void refresh(),
  })

  /** The panel moves on from its last write, which is listed apart if its outcome is unknown. */
  function release() {
    forgetSeen()
    if (sent.current) updateWrite(sent.current.key, { inPanel: false })
  }

  function send(planned: Planned) {
    setAnswerLost(false)
    const { key, plan } = planned
    sent.current = { key, address: location.href }
    addWrite({ key, sender: identity.subject, asked: describe(plan), sending: true, inPanel: true })
    // This runs only while the panel is open, so the draft is still this form's.
    mutation.mutate(planned, { onSuccess: discardDraft })
  }
  function reset() {
    release()
    mutation.reset()
  }
  return { ...mutation, send, reset, isAnswerLost }
}
