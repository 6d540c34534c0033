import { type Kind, kindNames, kinds, specs } from '@toolplane/model'
import { partition } from 'es-toolkit'
import { z } from 'zod'
import { code, page, table } from './markdown.ts'

type Schema = z.core.JSONSchema.BaseSchema

interface Field {
  /** From `spec`, with `[]` after a list and `.NAME` for the values of a map. */
  path: string
  name: string
  type: string
  meaning: string
  fields: Field[]
}

const isReference = ({ properties }: Schema) => properties !== undefined && 'fieldPath' in properties

/** The introduction says this once for every list of subjects. */
const aboutIssuers = / A further issuer's has its name.*/

function typeOf(schema: Schema): string {
  const { type, items, properties, format } = schema
  if (schema.enum) return schema.enum.map(code).join(', ')
  if (isReference(schema)) return 'reference'
  if (items) return `${typeOf(items as Schema)}s`
  if (type === 'object' && !properties) return 'map'
  return format === 'date-time' ? 'time' : String(type)
}

function fieldsOf({ properties = {}, required = [] }: Schema, prefix = ''): Field[] {
  return Object.entries(properties as Record<string, Schema>).map(([key, field]) => {
    const item = field.items as Schema | undefined
    const entry = field.properties ? undefined : (field.additionalProperties as Schema | undefined)
    const inner = item ?? entry ?? field
    const own = `${key}${item ? '[]' : ''}`
    const mark = required.includes(key) ? '\\*' : ''
    const texts = [field.description, item?.description?.replace(aboutIssuers, '')]
    return {
      path: code(prefix + own) + mark,
      name: code(own) + mark,
      type: typeOf(field),
      meaning: texts.filter(Boolean).join(' '),
      fields: isReference(inner) ? [] : fieldsOf(inner, `${prefix}${own}${entry ? '.NAME' : ''}.`),
    }
  })
}

/** A field in a sentence, with the fields inside it. */
const mention = ({ name, fields }: Field): string =>
  fields.length > 0 ? `${name} (${fields.map(mention).join(', ')})` : name

/** `told` holds the fields that the page has described so far. One that adds nothing to those gets only a mention. */
function describe(fields: Field[], told: Set<string>, isNested: boolean): { rows: string[][]; rest: string } {
  const keyOf = ({ name, meaning }: Field) => `${name} ${meaning}`
  const isNew = (field: Field): boolean =>
    (field.meaning !== '' && !(isNested && told.has(keyOf(field)))) || field.fields.some(isNew)
  const [described, mentioned] = partition(fields, isNew)
  const rows = described.flatMap((field) => {
    told.add(keyOf(field))
    const inner = describe(field.fields, told, true)
    const has =
      inner.rest && `${inner.rows.length > 0 ? 'Besides the fields below, it' : 'It'} has ${inner.rest}.`
    return [[field.path, field.type, `${field.meaning} ${has}`.trim()], ...inner.rows]
  })
  return { rows, rest: mentioned.map(mention).join(', ') }
}

function section(kind: Kind, told: Set<string>): string[] {
  const { apiVersion, namespaced, summary } = kinds[kind]
  const { rows, rest } = describe(fieldsOf(z.toJSONSchema(specs[kind], { io: 'input' })), told, false)
  const notes = [
    summary,
    apiVersion === kinds.ToolGrant.apiVersion ? '' : `Its \`apiVersion\` is ${code(apiVersion)}.`,
    namespaced ? '' : 'It has no namespace.',
  ]
  return [
    `## ${kind}`,
    notes.filter(Boolean).join(' '),
    table(['Field', 'Type', 'Meaning'], rows),
    ...(rest ? [`It also has ${rest}.`] : []),
  ]
}

const introduction = `Look up the fields of a manifest's \`spec\` here. The command, the API and Kubernetes take the same manifests, and
[examples/](../examples) has whole files. With this first line, your editor completes and checks them:

\`\`\`yaml
# yaml-language-server: $schema=PATH/TO/toolplane/schemas/manifest.json
apiVersion: toolplane.dev/v1alpha1
kind: Team
metadata: {name: sre}
spec: {members: ["user:alice"]}
\`\`\`

\`metadata\` may also have a \`namespace\` (default: \`default\`), \`labels\` and \`annotations\`. Below, \\* marks a required field and \`[]\` a list.
A field with no description means what it does elsewhere on this page, or in Kubernetes. A reference is a \`name\` and an optional
\`namespace\`. A subject may also name [another issuer](issuers.md).

The first three kinds are defined by agentic-layer, an open-source project for AI agents on Kubernetes. They work without it, and without
Kubernetes.`

export function resourcesPage(): string {
  const told = new Set<string>()
  return page('Resources', 'resources.ts', introduction, ...kindNames.flatMap((kind) => section(kind, told)))
}
