import {
  catalogExcess,
  entryKey,
  type Kind,
  kindNames,
  kinds,
  limits,
  specs,
  takesGateway,
} from '@toolplane/model'
import { httpUrl, namespaceName, objectName, stringMap, toolDigest } from '@toolplane/model/fields'
import { z } from 'zod'

// What Kubernetes and this API add on the way out. Taking them back lets a `get` be applied as it is.
const addedMetadata = [
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  'finalizers',
  'generateName',
  'generation',
  'managedFields',
  'ownerReferences',
  'resourceVersion',
  'selfLink',
  'uid',
] as const

const metadata = z.strictObject({
  name: objectName,
  namespace: namespaceName.optional(),
  labels: stringMap.nullish(),
  annotations: stringMap.nullish(),
  revision: z.int().optional(),
  manager: z.unknown().optional(),
  ...(Object.fromEntries(addedMetadata.map((field) => [field, z.unknown().optional()])) as object),
})

const statedClaim = z
  .strictObject({ rank: z.int().min(0).optional(), defaultGateway: objectName.optional() })
  .describe(
    'What an exported route was given by the order of creation. It counts only when the route is created.',
  )

const statedApprovals = z
  .array(
    z.strictObject({
      kind: z.enum(['prompt', 'instructions']).optional().describe('Absent for a tool.'),
      name: z.string().min(1).max(limits.toolNameLength),
      digest: toolDigest,
    }),
  )
  .max(limits.toolsPerRoute)
  .refine((all) => !catalogExcess(all), `must hold at most ${limits.toolNameBytesPerRoute} bytes of names`)
  .refine((all) => new Set(all.map(entryKey)).size === all.length, 'must name each tool once')
  .describe('The approved tools of an exported route. They count only when pinning starts.')

function manifestSchema(kind: Kind) {
  const spec = specs[kind]
  return z.strictObject({
    apiVersion: z.literal(kinds[kind].apiVersion),
    kind: z.literal(kind),
    metadata,
    spec: spec.safeParse({}).success ? spec.nullish() : spec,
    // Another operator reports where a ToolServer runs. Every other status is Toolplane's to write.
    status: z
      .looseObject({
        ...(kind === 'ToolServer' && { url: httpUrl.or(z.literal('')).optional() }),
        ...(takesGateway(kind) && { claim: statedClaim.optional() }),
        ...(kind === 'RoutePolicy' && { approved: statedApprovals.optional() }),
      })
      .nullish(),
  })
}

export const manifestSchemas = Object.fromEntries(
  kindNames.map((kind) => [kind, manifestSchema(kind)]),
) as Record<Kind, ReturnType<typeof manifestSchema>>

/** In an apply, a document that deletes an object. One that is already gone is no error. */
export const deletionSchema = z.strictObject({
  delete: z.strictObject({
    kind: z.enum(kindNames),
    namespace: namespaceName.optional(),
    name: objectName,
    revision: z.int().optional().describe('If given, the object must still be at this revision.'),
  }),
})

export type Deletion = z.infer<typeof deletionSchema>
