import { consoleNoncePrefix } from '@toolplane/model'
import { expect } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { manifest, route } from '../support/manifests.ts'

export const policy = (key: string, routeName: string, spec = {}) =>
  manifest('RequestPolicy', key, {
    route: routeName,
    tools: ['delete_*'],
    requesters: ['group:dev'],
    ...('selfApprove' in spec ? {} : { approvers: ['team:sre'] }),
    maxDuration: '4h',
    ...spec,
  })

/** Resolves once its catalog is there. */
export async function addCatalogued(stack, key: string, url: string, spec = {}) {
  await stack.apply(route(key, url, spec))
  await eventually(async () => (await stack.get('ToolRoute', key)).status.tools?.length > 0)
}

export const refusal = (status: number, detail = /./) => ({
  problem: { status, detail: expect.stringMatching(detail) },
})

export const justSignedIn = (secondsAgo = 0) => ({ auth_time: Math.floor(Date.now() / 1000) - secondsAgo })

export const withConsole = { TOOLPLANE_CONSOLE_CLIENT_ID: 'console' }

/** The ID token of a sign-in to the console that has just ended. */
export const consoleIdToken = (stack, name: string, claims = {}) =>
  stack.token(name, {
    claims: { aud: 'console', nonce: `${consoleNoncePrefix}1`, ...justSignedIn(), ...claims },
  })
