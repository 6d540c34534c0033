import { type PlanResult, planResult } from '@toolplane/api'
import type { FastifyReply } from 'fastify'
import { sendInPieces } from '../http/send-in-pieces.ts'
import { manyChanges } from './writer.ts'

const withoutChanges = planResult.omit({ changes: true })

/** Answers a write that may have changed any number of objects. */
export function sendPlan(reply: FastifyReply, result: PlanResult): FastifyReply {
  if (result.changes.length <= manyChanges) return reply.send(result)
  const encoded = (some: PlanResult['changes']) => planResult.shape.changes.encode(some)
  return sendInPieces(reply, withoutChanges.encode(result), result.changes, encoded, 'changes')
}
