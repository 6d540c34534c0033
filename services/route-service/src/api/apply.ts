import { checkDocuments, kindNames, manifestSchemas, writeQuery, writeResult } from '@toolplane/model'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, problems } from './api.ts'
import { documentsOf, manifestTypes, validateAllButBody } from './manifest-body.ts'
import { summarise, write } from './write.ts'

const manifest = z.union(kindNames.map((kind) => manifestSchemas[kind]))

export function applyEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'apply',
    summary: 'Store manifests as one revision, whole or not at all',
    consumes: manifestTypes,
    querystring: writeQuery,
    body: z.union([manifest, z.array(manifest)]),
    response: { 200: writeResult, ...problems },
  }
  api.post('/v1/apply', { schema, validatorCompiler: validateAllButBody }, async (request) => {
    const { manifests, skipped } = checkDocuments(documentsOf(request))
    const { revision, changes } = await write(context, request, () =>
      manifests.map((checked) => ({ ...checked, ref: checked.object })),
    )
    return { revision, changes: summarise(changes), skipped }
  })
}
