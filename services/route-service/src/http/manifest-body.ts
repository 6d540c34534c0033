import { isUtf8 } from 'node:buffer'
import { ManifestError, readYamlInSteps, type SourceDocument, unwrapList } from '@toolplane/manifests'
import { limits } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import type { FastifyRequest, FastifySchema, FastifySchemaCompiler } from 'fastify'
import { validatorCompiler } from 'fastify-type-provider-zod'
import pLimit from 'p-limit'
import type { Api } from './api.ts'

const parsed = new WeakMap<Buffer, SourceDocument[]>()

function* readDocuments(body: Buffer): Generator<void, SourceDocument[]> {
  if (!isUtf8(body)) throw new ManifestError([{ message: 'the body is not UTF-8; save the file as UTF-8' }])
  const documents: SourceDocument[] = []
  for (const document of readYamlInSteps(body.toString(), true)) {
    if (document) documents.push(document)
    else if (body.length > limits.smallBodyBytes) yield
  }
  return documents
}

export const takesManifests = ({ routeOptions }: FastifyRequest): boolean =>
  routeOptions.schema?.consumes?.includes('application/yaml') ?? false

/** Reads YAML for `documentsOf`. `curl --data-binary` sends the form type unless told otherwise. */
export function acceptManifests(api: Api): void {
  const types = [
    'application/yaml',
    'application/x-yaml',
    'text/yaml',
    'text/x-yaml',
    'text/plain',
    'application/x-www-form-urlencoded',
  ]
  api.removeContentTypeParser('text/plain')
  // Taking turns costs no time on one thread, and only one large syntax tree is held.
  const inTurn = pLimit(1)
  api.addContentTypeParser(types, { parseAs: 'buffer' }, async (request: FastifyRequest, body: Buffer) => {
    if (!takesManifests(request)) return body
    const read = () => inSteps(readDocuments(body))
    parsed.set(body, await (body.length > limits.smallBodyBytes ? inTurn(read) : read()))
    return body
  })
}

/** For an endpoint whose body schema only documents it: `checkDocuments` names each document at fault. */
export const validateAllButBody: FastifySchemaCompiler<unknown> = (route) =>
  route.httpPart === 'body'
    ? (value) => ({ value })
    : validatorCompiler(route as Parameters<typeof validatorCompiler>[0])

export const manifestTypes: FastifySchema['consumes'] = ['application/json', 'application/yaml']

export function documentsOf({ body }: { body: unknown }, most?: number): SourceDocument[] {
  if (body === undefined || body === null) return []
  return Buffer.isBuffer(body) ? (parsed.get(body) ?? []) : unwrapList({ value: body }, most)
}
