import { setting } from '@toolplane/service-kit'
import { z } from 'zod'

export const fgaSettings = {
  OPENFGA_URL: setting.url.describe("OpenFGA's HTTP API."),
  OPENFGA_TOKEN: z.string().optional().describe("OpenFGA's preshared key."),
  OPENFGA_STORE_NAME: z
    .string()
    .min(3)
    .max(64)
    .default('toolplane')
    .describe('One store for each installation.'),
}

export type FgaSettings = z.output<z.ZodObject<typeof fgaSettings>>

export interface StoreRef {
  storeId: string
  modelId: string
}
