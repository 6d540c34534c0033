import { createHmac } from 'node:crypto'
import { z } from 'zod'

export const brokerRootSecret = z
  .string()
  .min(32, 'must be at least 32 characters')
  .describe("Each gateway's secret for the token broker is derived from this. No gateway may hold it.")

/** The gateways of a namespace share one, as they share its Secrets. It gets no token for any other's routes. */
export const gatewayBrokerSecret = (rootSecret: string, namespace: string): string =>
  createHmac('sha256', rootSecret).update(namespace).digest('hex')
