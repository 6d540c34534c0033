import {
  asOf,
  pageOf,
  pageQuery,
  planQuery,
  planResult,
  type Resource,
  resourceSchema,
  writeQuery,
} from '@toolplane/api'
import { checkDocuments, ManifestError, manifestSchemas, type SourceDocument } from '@toolplane/manifests'
import {
  describeRef,
  isRecord,
  type Kind,
  kindNames,
  kinds,
  type ObjectRef,
  type Stored,
} from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { listObjects } from '@toolplane/store'
import { listObjectsAt, readObjectsAt } from '@toolplane/store/queries/read-past'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { pointInHistory } from '../history/point-in-history.ts'
import { type Api, forRoleHolders as config, problems } from '../http/api.ts'
import { documentsOf, manifestTypes, validateAllButBody } from '../http/manifest-body.ts'
import { readCursor, toPage } from '../http/paging.ts'
import { etagOf, preconditionOf } from '../http/preconditions.ts'
import { notFound } from '../http/problems.ts'
import type { Rights } from '../http/rights.ts'
import { write } from '../writes/pipeline.ts'
import { present, presentPast } from './present.ts'

const position = z.object({ namespace: fields.namespaceName.or(z.literal('')), name: fields.objectName })

/** The path fills in a name and a namespace that the body leaves out. */
function checkPut(documents: SourceDocument[], ref: ObjectRef<Kind>) {
  const named = documents.map(({ value, lineOf }) => {
    if (!isRecord(value) || !isRecord(value.metadata ?? {})) return { value, lineOf }
    const metadata = { name: ref.name, namespace: ref.namespace || undefined, ...(value.metadata as object) }
    return { value: { ...value, metadata }, lineOf }
  })
  const [checked] = checkDocuments(named).manifests
  if (checked && documents.length === 1 && describeRef(checked.object) === describeRef(ref)) return checked
  throw new ManifestError([
    { document: 1, field: 'metadata', message: `the body must be ${describeRef(ref)} alone, as in the path` },
  ])
}

function listEndpoint(api: Api, context: Context, kind: Kind, url: string, operationId: string): void {
  const params = z.object(url.includes(':namespace') ? { namespace: fields.namespaceName } : {})
  const response = { 200: pageOf(resourceSchema(kind)), ...problems }
  const schema = {
    operationId,
    tags: [kind],
    params,
    querystring: pageQuery.extend({ asOf }).strict(),
    response,
  }
  api.get(url, { schema, config }, async ({ query, params, rights }) => {
    const { limit, cursor } = query
    const { namespace } = params as { namespace?: string }
    if (!kinds[kind].namespaced) rights.require('viewer')
    const wanted = {
      kind,
      namespaces: rights.readable(namespace),
      after: readCursor(position, cursor),
      limit: limit + 1,
    }
    const { db } = context.database
    const past = query.asOf && (await pointInHistory(context, query.asOf))
    const found = past ? await listObjectsAt(db, past.revision, wanted) : await listObjects(db, wanted)
    if (!past) await context.follower.catchUp()
    const { rows, next } = toPage(found as Stored<Kind>[], limit, ({ namespace, name }) => ({
      namespace,
      name,
    }))
    return {
      items: await (past ? presentPast(db, past.revision, rows) : present(context, rights, rows)),
      next,
    }
  })
}

function itemEndpoints(api: Api, context: Context, kind: Kind, url: string): void {
  const params = z.object({
    ...(kinds[kind].namespaced && { namespace: fields.namespaceName }),
    name: fields.objectName,
  })
  const refIn = (request: { params: unknown }) => ({
    kind,
    namespace: '',
    ...(request.params as { name: string }),
  })
  const common = (verb: string) => ({ operationId: `${verb}${kind}`, tags: [kind], params })
  const resource = resourceSchema(kind)
  const presentOne = async (rights: Rights, object: Stored<Kind>) =>
    (await present(context, rights, [object]))[0] as Resource

  const getSchema = {
    ...common('get'),
    querystring: z.strictObject({ asOf }),
    response: { 200: resource, ...problems },
  }
  api.get(url, { schema: getSchema, config }, async (request, reply) => {
    const ref = refIn(request)
    request.rights.require('viewer', ref.namespace)
    const { live, revision } = await pointInHistory(context, request.query.asOf)
    const [object] = live
      ? [live.objects.find(ref)]
      : ((await readObjectsAt(context.database.db, revision, { refs: [ref] })) as Stored<Kind>[])
    if (!object) throw notFound(describeRef(ref))
    if (!live) return (await presentPast(context.database.db, revision, [object]))[0] as Resource
    return reply.header('etag', etagOf(object.revision)).send(await presentOne(request.rights, object))
  })

  const putSchema = {
    ...common('put'),
    consumes: manifestTypes,
    querystring: writeQuery,
    body: manifestSchemas[kind],
    response: { 200: resource, 201: resource, ...problems },
  }
  api.put(
    url,
    { schema: putSchema, config, validatorCompiler: validateAllButBody },
    async (request, reply) => {
      const ref = refIn(request)
      const documents = documentsOf(request)
      const checked = checkPut(documents, ref)
      let isNew = false
      // What this write left, even if another has followed during the wait.
      let object!: Stored<Kind>
      const { warnings } = await write(context, request, {
        stated: [{ ...checked, ref, precondition: preconditionOf(request.headers) }],
        typed: { documents, manifests: [checked] },
        check(world) {
          object = world.objects.find(ref) as Stored<Kind>
        },
        report(changes) {
          const own = changes.find((one) => describeRef(one) === describeRef(ref))
          isNew = !!own && !own.before
          object = (own?.after ?? object ?? context.follower.world.objects.find(ref)) as Stored<Kind>
        },
      })
      const answer = await presentOne(request.rights, object)
      return reply
        .code(isNew ? 201 : 200)
        .header('etag', etagOf(object.revision))
        .send(warnings.length > 0 ? { ...answer, status: { ...answer.status, warnings } } : answer)
    },
  )

  const deleteSchema = {
    ...common('delete'),
    querystring: planQuery,
    response: { 200: planResult, ...problems },
  }
  api.delete(url, { schema: deleteSchema, config }, async (request) => {
    const ref = refIn(request)
    return write(context, request, {
      stated: [{ ref, precondition: preconditionOf(request.headers) }],
      edits(world, stated) {
        if (!world.objects.find(ref)) throw notFound(describeRef(ref))
        return stated
      },
    })
  })
}

export function objectEndpoints(api: Api, context: Context): void {
  for (const kind of kindNames) {
    const { plural, namespaced } = kinds[kind]
    const collection = namespaced ? `/v1/namespaces/:namespace/${plural}` : `/v1/${plural}`
    listEndpoint(api, context, kind, collection, `list${kind}`)
    if (namespaced) listEndpoint(api, context, kind, `/v1/${plural}`, `list${kind}Everywhere`)
    itemEndpoints(api, context, kind, `${collection}/:name`)
  }
}
