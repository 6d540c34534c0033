import { asOf, note } from '@toolplane/api'
import { statedClaims } from '@toolplane/audit'
import type { StatedClaim } from '@toolplane/model'
import { type Approval, describeRef, type Kind, keyOf, kindNames, kinds, type Stored } from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { partition } from 'es-toolkit'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { sendInPieces } from '../http/send-in-pieces.ts'
import { approvalsAt } from './approvals-at.ts'
import { allObjectsAt } from './objects-at.ts'
import { pointInHistory } from './point-in-history.ts'

/** Without its policy a route would be served elsewhere and with no pins, and a gateway on the defaults. */
const policyKinds: Record<string, Kind | undefined> = {
  ToolRoute: 'RoutePolicy',
  ToolGateway: 'GatewayPolicy',
}

/** Another manager's object carries its manager's name, which lets an apply here pass over it. */
const manifestOf = (
  { kind, namespace, name, labels, annotations, manager, spec, url }: Stored<Kind>,
  claim?: StatedClaim,
  approved?: Approval[],
) => ({
  apiVersion: kinds[kind].apiVersion,
  kind,
  metadata: {
    name,
    namespace: namespace || undefined,
    labels,
    annotations,
    manager: manager === 'api' ? undefined : manager,
  },
  spec,
  status: url || claim || approved ? { url, claim, approved } : undefined,
})

export function exportEndpoint(api: Api, context: Context): void {
  const items = z.array(z.looseObject({ apiVersion: z.string(), kind: z.string() }))
  const schema = {
    operationId: 'exportState',
    summary: 'Every object that the caller may read, as manifests that apply with no change',
    querystring: z.strictObject({ namespace: fields.namespaceName.optional(), asOf }),
    response: { 200: z.object({ revision: z.int(), items, notes: z.array(note) }), ...problems },
  }
  api.get('/v1/export', { schema, config: forRoleHolders }, async ({ query, rights }, reply) => {
    const namespaces = rights.readable(query.namespace)
    const { revision } = await pointInHistory(context, query.asOf)
    const objects = await allObjectsAt(context, revision, kindNames, namespaces)
    const withdrawn = new Set(objects.filter(({ spec }) => !spec).map(describeRef))
    const flawOf = (object: Stored): string | undefined => {
      const kind = policyKinds[object.kind]
      if (!object.spec) return 'source'
      return kind && withdrawn.has(describeRef({ ...object, kind })) ? kind : undefined
    }
    const [flawed, valid] = partition(objects, (object) => !!flawOf(object))
    const notes = flawed.map((object) => ({
      code: 'left-alone' as const,
      message: `${describeRef(object)} is left out, because its ${flawOf(object)} is invalid`,
    }))
    const claims = statedClaims(valid)
    const approvals = await approvalsAt(context, valid, revision)
    const approvedIn = (object: Stored) =>
      object.kind === 'RoutePolicy' ? approvals.get(keyOf(object)) : undefined
    const manifests = (some: Stored<Kind>[]) =>
      some.map((one) => manifestOf(one, claims.get(one), approvedIn(one)))
    return sendInPieces(reply, { revision, notes }, valid, manifests)
  })
}
