import { isUtf8 } from 'node:buffer'
import { ManifestError, readYaml, type SourceDocument, unwrapList } from '@toolplane/model'
import type { FastifyRequest, FastifySchema, FastifySchemaCompiler } from 'fastify'
import { validatorCompiler } from 'fastify-type-provider-zod'
import type { Api } from './api.ts'

/** Keeps YAML as bytes for `documentsOf`. `curl --data-binary` sends the form type unless told otherwise. */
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
  api.addContentTypeParser(types, { parseAs: 'buffer' }, async (_: FastifyRequest, body: Buffer) => body)
}

/** For an endpoint whose body schema only documents it: `checkDocuments` names each document at fault. */
export const validateAllButBody: FastifySchemaCompiler<unknown> = (route) =>
  route.httpPart === 'body'
    ? (value) => ({ value })
    : validatorCompiler(route as Parameters<typeof validatorCompiler>[0])

export const manifestTypes: FastifySchema['consumes'] = ['application/json', 'application/yaml']

export function documentsOf({ body }: { body: unknown }): SourceDocument[] {
  if (body === undefined || body === null) return []
  if (!Buffer.isBuffer(body)) return unwrapList({ value: body })
  if (!isUtf8(body)) throw new ManifestError([{ message: 'the body is not UTF-8; save the file as UTF-8' }])
  return readYaml(body.toString())
}
