import {
  checkDocuments,
  describeRef,
  fields,
  isRecord,
  type Kind,
  kindNames,
  kinds,
  ManifestError,
  manifestSchemas,
  type ObjectRef,
  pageOf,
  pageQuery,
  type Resource,
  resourceSchema,
  type SourceDocument,
  type Stored,
  writeQuery,
  writeResult,
} from '@toolplane/model'
import { listObjects } from '@toolplane/store'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, problems } from './api.ts'
import { documentsOf, manifestTypes, validateAllButBody } from './manifest-body.ts'
import { readCursor, toPage } from './paging.ts'
import { etagOf, preconditionOf } from './preconditions.ts'
import { present } from './present.ts'
import { notFound } from './problems.ts'
import { summarise, write } from './write.ts'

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
  const schema = { operationId, tags: [kind], params, querystring: pageQuery.strict(), response }
  api.get(url, { schema }, async (request) => {
    const { limit, cursor } = request.query
    const { namespace } = request.params as { namespace?: string }
    const found = await listObjects(context.database.db, {
      kind,
      namespace,
      after: readCursor(position, cursor),
      limit: limit + 1,
    })
    await context.follower.catchUp()
    const { rows, next } = toPage(found as Stored<Kind>[], limit, ({ namespace, name }) => ({
      namespace,
      name,
    }))
    return { items: await present(context, rows), next }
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
  const presentOne = async (object: Stored<Kind>) => (await present(context, [object]))[0] as Resource

  const getSchema = {
    ...common('get'),
    querystring: z.strictObject({}),
    response: { 200: resource, ...problems },
  }
  api.get(url, { schema: getSchema }, async (request, reply) => {
    const object = (await context.follower.catchUp()).objects.find(refIn(request))
    if (!object) throw notFound(describeRef(refIn(request)))
    return reply.header('etag', etagOf(object.revision)).send(await presentOne(object))
  })

  const putSchema = {
    ...common('put'),
    consumes: manifestTypes,
    querystring: writeQuery,
    body: manifestSchemas[kind],
    response: { 200: resource, 201: resource, ...problems },
  }
  api.put(url, { schema: putSchema, validatorCompiler: validateAllButBody }, async (request, reply) => {
    const ref = refIn(request)
    const edit = {
      ...checkPut(documentsOf(request), ref),
      ref,
      precondition: preconditionOf(request.headers),
    }
    let before: Stored<Kind> | undefined
    const { changes } = await write(context, request, (world) => {
      before = world.objects.find(ref)
      return [edit]
    })
    // What this write left, even if another has followed during the wait.
    const object = (changes.find((change) => describeRef(change) === describeRef(ref))?.after ??
      before) as Stored<Kind>
    return reply
      .code(before ? 200 : 201)
      .header('etag', etagOf(object.revision))
      .send(await presentOne(object))
  })

  const deleteSchema = {
    ...common('delete'),
    querystring: writeQuery,
    response: { 200: writeResult, ...problems },
  }
  api.delete(url, { schema: deleteSchema }, async (request) => {
    const ref = refIn(request)
    const precondition = preconditionOf(request.headers)
    const { revision, changes } = await write(context, request, (world) => {
      if (!world.objects.find(ref)) throw notFound(describeRef(ref))
      return [{ ref, precondition }]
    })
    return { revision, changes: summarise(changes), skipped: [] }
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
