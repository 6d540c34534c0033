import type { IndexUpdate, ObjectRef, Stored } from '@toolplane/model'
import { z } from 'zod'
import type { Channel } from './bus.ts'

/*
 * A bridge opens a session with an empty index and a new random id, and listens on `indexChannel`.
 * The syncer answers `join` once it has pushed the whole index, and from then on pushes each change
 * and waits for the reply. A session that misses a push or a renewal is over for good.
 * A toolset-server does the same on subjects of its own, and is pushed objects in place of an index.
 */

export type LeaseHolder = 'bridge' | 'toolsets'

const leaseRequest = z.object({
  action: z.enum(['join', 'renew', 'leave']),
  bridge: z.string(),
  session: z.uuid(),
  /** Whether it checks signed agent contexts. */
  verifiesAgents: z.boolean(),
})

const leaseReply = z.object({
  /** Counted from when the request was sent. Zero: the session is over. */
  ttlMs: z.number(),
})

export type LeaseRequest = z.infer<typeof leaseRequest>

export const leaseChannel = (holder: LeaseHolder): Channel<LeaseRequest, z.infer<typeof leaseReply>> => ({
  subject: `toolplane.${holder}.lease`,
  schema: leaseRequest,
  reply: leaseReply,
})

export interface Push {
  revision: number
  /** The syncer is stepping down: the lease ends now, before the reply. */
  end?: true
}

export interface IndexPush extends Push, IndexUpdate {
  /** In a session's first push. */
  store?: { storeId: string; modelId: string }
}

export interface ObjectsPush extends Push {
  /** The first push has all that bears on who may call what. An object with no `after` is deleted. */
  objects?: (ObjectRef & { after?: Stored })[]
  /** In a session's first push: it seals a Toolset's key, for the decision log and for a bridge with no lease. */
  sealingKey?: string
  /** Every tuple is written, so a tool that has been granted can be called. */
  settled?: boolean
}

/** A push is JSON text, cut to fit NATS. Join the pieces, and apply the whole before replying to the last. */
const indexPiece = z.object({ text: z.string(), last: z.boolean() })

export type IndexPiece = z.infer<typeof indexPiece>

/** The reply is false from a bridge that has left the session. */
export const indexChannel = (holder: LeaseHolder, session: string): Channel<IndexPiece, boolean> => ({
  subject: `toolplane.${holder}.index.${session}`,
  schema: indexPiece,
  reply: z.boolean(),
})

// Escaped as JSON, a character takes at most six bytes.
const pieceLength = 128 * 1024

export function toPieces(push: Push): IndexPiece[] {
  const text = JSON.stringify(push)
  const count = Math.ceil(text.length / pieceLength)
  return Array.from({ length: count }, (_, index) => ({
    text: text.slice(index * pieceLength, (index + 1) * pieceLength),
    last: index === count - 1,
  }))
}
