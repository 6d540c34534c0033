import { type Kind, kindNames, kinds, specs, toolplaneApi } from '@toolplane/model'
import { mapValues, pick } from 'es-toolkit'
import { z } from 'zod'

type Schema = z.core.JSONSchema.BaseSchema

// Patterns and refinements are left to the route service: the apiserver's dialect of them differs.
const sharedKeywords = [
  'type',
  'description',
  'enum',
  'required',
  'minimum',
  'maximum',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
] as const

/**
 * The apiserver would drop an unknown field or a null unnoticed, and a grant that loses a misspelt `tools`
 * covers the whole route. So both are kept, for the route service to refuse.
 */
function structural(schema: Schema, nullable: boolean): object {
  const { type, properties, required, additionalProperties: values, items } = schema
  return {
    ...pick(schema, sharedKeywords),
    ...(nullable && { nullable }),
    ...(items && { items: structural(items as Schema, false) }),
    ...(properties && {
      properties: mapValues(properties, (field, name) =>
        structural(field as Schema, !required?.includes(name)),
      ),
    }),
    ...(typeof values === 'object' && !properties
      ? { additionalProperties: structural(values, true) }
      : (!type || type === 'object') && { 'x-kubernetes-preserve-unknown-fields': true }),
  }
}

const text = { type: 'string' }

const condition = {
  type: 'object',
  required: ['type', 'status'],
  properties: {
    type: text,
    status: text,
    reason: text,
    message: text,
    observedGeneration: { type: 'integer' },
    lastTransitionTime: { ...text, format: 'date-time' },
  },
}

const readyColumn = (name: string, field: string) => ({
  name,
  type: 'string',
  jsonPath: `.status.conditions[?(@.type=="Ready")].${field}`,
})

/** The kinds whose CRDs Toolplane ships. The others' belong to agent-runtime-operator. */
export const ownKinds = kindNames.filter((kind) => kinds[kind].apiVersion === toolplaneApi)

export function crdOf(kind: Kind) {
  const { apiVersion, plural, namespaced } = kinds[kind]
  const [group, version] = apiVersion.split('/')
  const hasUrl = kind === 'Toolset'
  const properties = {
    spec: structural(z.toJSONSchema(specs[kind], { io: 'input' }), false),
    status: {
      type: 'object',
      properties: { conditions: { type: 'array', items: condition }, ...(hasUrl && { url: text }) },
    },
  }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, plural, singular: kind.toLowerCase(), categories: ['toolplane'] },
      scope: namespaced ? 'Namespaced' : 'Cluster',
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            readyColumn('Ready', 'status'),
            readyColumn('Reason', 'reason'),
            ...(hasUrl ? [{ name: 'URL', type: 'string', jsonPath: '.status.url' }] : []),
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
          schema: { openAPIV3Schema: { type: 'object', properties } },
        },
      ],
    },
  }
}
