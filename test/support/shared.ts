import { existsSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { test } from 'vitest'

/** A file among other projects' schemas, samples and recordings, which lie beside the checkout. */
export const sharedPath = (path = '') => fileURLToPath(new URL(`../../../shared/${path}`, import.meta.url))

export const hasShared = existsSync(sharedPath('oracles'))

export const readShared = (path: string) => readFileSync(sharedPath(path), 'utf8')

export const readSharedJson = (path: string) => JSON.parse(readShared(path))

export const agentgatewayBin = process.env.AGENTGATEWAY_BIN || undefined

const testIf = (possible: boolean, reason: string) =>
  test.extend({
    prerequisite: [
      async ({ skip }, use) => {
        skip(!possible, reason)
        await use(undefined)
      },
      { auto: true },
    ],
  })

/** `test`, for one that reads `../shared`. Read it inside the test, so that the file loads without it. */
export const sharedTest = testIf(hasShared, 'needs the folder ../shared')

/** `test`, for one that runs the real proxy. */
export const agentgatewayTest = testIf(
  agentgatewayBin !== undefined,
  'needs the real agentgateway: set AGENTGATEWAY_BIN',
)
