import { Kvm } from '@nats-io/kv'
import { Objm } from '@nats-io/obj'
import { type GatewayPlan, gatewayPlan, planDigest } from '@toolplane/model'
import { z } from 'zod'
import type { Bus, Channel } from './bus.ts'
import { gatewayToken } from './reports.ts'

export const planBucket = 'toolplane-plans'
export const pointerBucket = 'toolplane-plan-pointers'

const planPointer = z.object({ gateway: z.string(), digest: z.string(), revision: z.int() })

/** Names a gateway's current plan. Plans can be larger than a message, so they live in the object store. */
export type PlanPointer = z.infer<typeof planPointer>

/** Announces a new pointer. It may be missed, so an agent also reads the pointer on a timer. */
export const planChannel = (gateway: string): Channel<PlanPointer> => ({
  subject: `toolplane.plan.${gatewayToken(gateway)}`,
  schema: planPointer,
})

/** `version` is for a compare-and-set. */
export async function readPointer(
  bus: Bus,
  token: string,
): Promise<{ pointer?: PlanPointer; version: number }> {
  const entry = await (await new Kvm(bus.jetstream).open(pointerBucket)).get(token)
  const pointer = entry?.operation === 'PUT' ? planPointer.safeParse(entry.json()).data : undefined
  return { pointer, version: entry?.revision ?? 0 }
}

export async function readPlan(bus: Bus, { gateway, digest }: PlanPointer): Promise<GatewayPlan> {
  const bytes = await (await new Objm(bus.jetstream).open(planBucket, false)).getBlob(digest)
  if (!bytes) throw new Error(`plan ${digest} is not in NATS`)
  const plan = gatewayPlan.parse(JSON.parse(new TextDecoder().decode(bytes)))
  if (plan.gateway !== gateway || planDigest(plan) !== digest)
    throw new Error(`plan ${digest} is not what its name says`)
  return plan
}
