import { z } from 'zod'
import { limits } from '../limits.ts'
import { globs, httpUrl, namespaceName, objectName, stringMap } from './fields.ts'

/** A Kubernetes ObjectReference. As in other implementations, only name and namespace count. */
const reference = z.strictObject({
  name: objectName,
  namespace: z
    .string()
    .refine((name) => name === '' || namespaceName.safeParse(name).success, 'must be a namespace name')
    .optional(),
  kind: z.string().optional(),
  apiVersion: z.string().optional(),
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  fieldPath: z.string().optional(),
})

export const toolGatewayRef = reference
  .optional()
  .describe('The gateway that serves it. The default is the oldest in namespace tool-gateway.')

const podFields = {
  env: z.array(z.looseObject({ name: z.string() })).optional(),
  envFrom: z.array(z.looseObject({})).optional(),
  commonMetadata: z.strictObject({ labels: stringMap, annotations: stringMap }).partial().optional(),
  podMetadata: z.strictObject({ labels: stringMap, annotations: stringMap }).partial().optional(),
}

export const toolRouteSpec = z.strictObject({
  toolGatewayRef,
  upstream: z
    .strictObject({
      toolServerRef: reference.optional().describe('A ToolServer. Give either this or external.'),
      external: z.strictObject({ url: httpUrl.describe('Where the MCP server answers.') }).optional(),
    })
    .refine(
      ({ toolServerRef, external }) => !toolServerRef !== !external,
      'exactly one of toolServerRef or external must be set',
    ),
  toolFilter: z
    .strictObject({
      allow: globs
        .optional()
        .describe('Names or globs of the tools to expose. If it is absent or empty, every tool is exposed.'),
      deny: globs
        .optional()
        .describe('Names or globs of the tools to hide, whatever allow or any grant says.'),
    })
    .optional(),
})

export const toolServerSpec = z.strictObject({
  protocol: z.literal('mcp').optional(),
  transportType: z.enum(['http', 'sse']).optional().describe('Default: http.'),
  image: z.string().min(1),
  port: z.int().min(1).max(65535).optional(),
  path: z
    .string()
    .max(limits.urlLength)
    .regex(
      // biome-ignore lint/suspicious/noControlCharactersInRegex: other tools read this pattern, and many lack \p{Cc}
      /^\/[^\x00-\x20\x7f-\x9f?#%\\]*$/,
      'must start with / and hold no space, control character, ?, #, % or \\',
    )
    .optional(),
  replicas: z.int().min(0).optional(),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  resources: z.looseObject({}).optional(),
  imagePullSecrets: z.array(z.looseObject({})).optional(),
  ...podFields,
})

export const toolGatewaySpec = z.strictObject({
  toolGatewayClassName: z.string().optional().describe('In a cluster, which implementation runs it.'),
  guardrails: z
    .array(reference)
    .optional()
    .describe('Not supported: a gateway that lists any is not served.'),
  ...podFields,
})
