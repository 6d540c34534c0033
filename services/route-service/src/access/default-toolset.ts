import { defaultToolset } from '@toolplane/api'
import { Draft, gatewayNamespace, keyOf, oldestDefaultGateway, type World } from '@toolplane/model'
import type { Context } from '../context.ts'
import { type Api, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { toolsetStatus } from '../rollout/toolset-status.ts'

/** The key of the default gateway, and so of the Toolset at its /mcp. */
export const defaultToolsetKey = (world: World): string =>
  keyOf({ namespace: gatewayNamespace, name: oldestDefaultGateway(new Draft(world)) ?? 'default' })

/** Everyone needs this one address, and most people have no role. */
export function defaultToolsetEndpoint(api: Api, { follower, rollout }: Context): void {
  const schema = {
    operationId: 'getDefaultToolset',
    summary: "The address of the default gateway's own Toolset",
    response: { 200: defaultToolset, ...problems },
  }
  api.get('/v1/me/toolset', { schema, config: { openTo: 'anyone signed in' } }, async ({ rights }) => {
    const world = await follower.catchUp()
    const toolset = defaultToolsetKey(world)
    const object = world.objects.get('Toolset', toolset)
    if (!object) {
      const detail = `there is no Toolset at /mcp until a cluster admin creates Toolset ${toolset}`
      throw new ApiProblem(404, 'not-found', detail)
    }
    const {
      url,
      publicUrl,
      signIn,
      routes = [],
    } = toolsetStatus(world, rollout, object, rights.namespaces('viewer'))
    return { toolset, url, publicUrl, signIn, routes }
  })
}
