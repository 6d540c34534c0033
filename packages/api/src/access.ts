import {
  argumentRules,
  isRecord,
  limits,
  managers,
  roles,
  splitKey,
  subjectTypes,
  toolStates,
} from '@toolplane/model'
import { agentId, namespaceName, objectName, subject, timestamp } from '@toolplane/model/fields'
import { z } from 'zod'
import { decision } from './decisions.ts'
import { asOf, pageOf, pageQuery } from './objects.ts'

const storable = (text: string) => !text.includes('\0')
const noNul = 'must not hold a NUL character'

export const routeKey = z
  .string()
  .refine((key) => {
    const { namespace, name } = splitKey(key)
    return namespaceName.safeParse(namespace).success && objectName.safeParse(name).success
  }, 'must be NAMESPACE/NAME')
  .describe('NAMESPACE/NAME')

export const actorName = z.string().max(limits.reasonLength).refine(storable, noNul)

/** A parameter that may be given several times. */
export const repeated = <Item extends z.ZodType>(item: Item, most: number) =>
  z.preprocess((given) => [given].flat(), z.array(item).max(most)).optional()

export const anySubject = subject([...subjectTypes], { allowEveryUser: true }).refine(storable, noNul)
const tool = z.string().max(limits.toolNameLength)
const agent = agentId.refine(storable, noNul).optional().describe('The agent that acts for the subject.')
const group = repeated(actorName, limits.groupsPerToken).describe("A group in the subject's token.")

const may = z
  .enum(['call', 'ask', 'approve'])
  .optional()
  .describe('With ask or approve: who may do that for the tools, by a RequestPolicy. Default: call.')

export const whoCanQuery = z.strictObject({
  route: routeKey,
  tool: tool.optional().describe('Any name, catalogued or not. Default: every known tool.'),
  may,
  agent,
  asOf,
})

export const whatCanQuery = z.strictObject({ subject: anySubject, group, agent, asOf })

export const reportQuery = z.strictObject({
  from: timestamp.optional().describe('Default: the same as `to`.'),
  to: timestamp.optional().describe('Default: now.'),
  namespace: namespaceName.optional(),
  may,
})

export const gridQuery = z.strictObject({ route: routeKey, asOf, ...pageQuery.shape })

function isJsonObject(text: string): boolean {
  try {
    return isRecord(JSON.parse(text))
  } catch {
    return false
  }
}

export const explainQuery = z.strictObject({
  subject: anySubject,
  route: routeKey,
  tool: tool.optional().describe('Absent: whether the subject may connect.'),
  arguments: z
    .string()
    .refine(isJsonObject, 'must be a JSON object')
    .optional()
    .describe("The call's arguments, as JSON. Default: none."),
  prompt: tool.optional().describe('In place of a tool.'),
  resource: z.string().max(limits.pathLength).optional().describe('A URI, in place of a tool.'),
  group,
  agent,
  asOf,
})

const via = z
  .object({
    grant: z.string().describe('The object that gives the access, as `Kind namespace/name`.'),
    holder: z.string().describe('The subject that it names: this one, its team or group, or `user:*`.'),
    entry: z.string().optional().describe('The name or glob that matched. Absent for a whole route.'),
    expiresAt: z.string().optional(),
    readOnly: z.boolean().optional().describe('The grant gives the tool only while that is read-only.'),
    arguments: argumentRules.optional().describe("The grant's rules."),
    request: z
      .object({
        id: z.string(),
        reason: z.string(),
        approvedBy: z.string(),
        breakGlass: z.literal(true).optional(),
      })
      .optional()
      .describe("The request by the grant's holder that it was made for."),
    maxDuration: z.string().optional().describe("A RequestPolicy's."),
    selfApprove: z.boolean().optional().describe("A RequestPolicy's."),
  })
  .meta({ id: 'Via' })

export const accessItem = z.object({
  subject: z.string(),
  route: z.string(),
  tool: z.string().describe("A granted name or glob stands in for tools that the route's catalog lacks."),
  kind: z
    .enum(['prompt', 'resource'])
    .optional()
    .describe('Set when this is no tool. `tool` is then the kind, a colon and the granted name or glob.'),
  only: z.string().optional().describe('Set when it is allowed only under rules, which this puts in words.'),
  except: z
    .string()
    .optional()
    .describe('In a plan, the rules under which the tool is allowed both before and after.'),
  agent: z.string().optional().describe('Set when this is about calls through that agent.'),
  client: z.string().optional().describe('Set when this is about tokens of that OAuth client.'),
})

export const accessRow = accessItem.omit({ client: true, except: true }).extend({
  via: z.array(via),
  seenWithGroup: z
    .object({
      subjects: z.array(z.string()),
      total: z.int(),
      displayNames: z.record(z.string(), z.string()).optional(),
      blocked: z.array(z.string()).optional().describe('Those of them whom a Block names now.'),
    })
    .optional()
    .describe(
      'For a group: the latest callers that the decision log has seen with it. They are not its members.',
    ),
})

export const accessSpan = accessRow.extend({ from: z.string(), until: z.string() })

export const note = z
  .object({
    code: z.enum([
      'groups',
      'every-user',
      'open-gateway',
      'unknown-catalog',
      'route-not-served',
      'unlisted-gain',
      'unlisted-loss',
      'unread-members',
      'needs-role',
      'unmatched-entry',
      'left-out',
      'unruled-argument',
      'unpinned-read-only',
      'requestable',
      'unknown-team',
      'unknown-issuer',
      'ended-links',
      'unseen-subject',
      'unrecognised-agent',
      'own-namespaces',
      'own-block',
      'repeated',
      'left-alone',
      'toolset-removed',
      'expired',
      'misdated',
      'name-a-tool',
      'not-logged',
      'wildcard',
      'more',
    ]),
    message: z.string(),
  })
  .meta({ id: 'Note' })

const answerFields = {
  revision: z.int().describe('The revision that the answer is about.'),
  notes: z.array(note).describe('Where the rows cannot be the whole answer.'),
}

export const accessPage = pageOf(accessRow).extend(answerFields)

export const reportPage = pageOf(accessSpan).extend(answerFields)

export const accessGrid = pageOf(
  z.object({
    subject: z.string(),
    holders: z.array(z.string()).describe('The subjects in grants that it has access through.'),
    blocked: z.boolean(),
    allowed: z.array(z.int()).describe('Positions in `tools`.'),
    narrow: z
      .array(accessItem.pick({ tool: true, kind: true, only: true }))
      .optional()
      .describe('Those of them that are allowed only under rules, and the granted prompts and resources.'),
  }),
).extend({
  ...answerFields,
  tools: z.array(z.object({ name: z.string(), state: z.enum(toolStates), entry: z.string().optional() })),
})

export const explanation = z.object({
  allowed: z.boolean(),
  reason: z.string().describe('The code that a bridge gives.'),
  steps: z.array(
    z.object({
      step: z.string(),
      passed: z.boolean(),
      reason: z.string().describe('The code of a refusal at this step.'),
      message: z.string(),
      via: z.array(via).optional(),
      entry: z.string().optional().describe("The entry of the route's filter that settled it."),
    }),
  ),
  remedy: z
    .array(z.looseObject({ apiVersion: z.string(), kind: z.string() }))
    .optional()
    .describe(
      'The smallest grants that would allow it, as manifests. Absent when none would, or too little is known of the call.',
    ),
  openFga: z
    .object({ status: z.enum(['agrees', 'disagrees', 'unavailable', 'not-asked']), message: z.string() })
    .optional()
    .describe('Only for the present.'),
  decision: decision.optional(),
  ...answerFields,
})

export const identity = z.object({
  subject: z.string(),
  displayName: z.string().optional(),
  groups: z.array(z.string()),
  manager: z.enum(managers),
  clusterRole: z.enum(roles).optional().describe('It holds in every namespace.'),
  namespaces: z.array(z.object({ namespace: z.string(), role: z.enum(roles) })),
})

export type Ability = NonNullable<z.infer<typeof may>>
export type Via = z.infer<typeof via>
export type Note = z.infer<typeof note>
export type AccessItem = z.infer<typeof accessItem>
export type AccessRow = z.infer<typeof accessRow>
export type AccessSpan = z.infer<typeof accessSpan>
export type AccessPage = z.infer<typeof accessPage>
export type ReportPage = z.infer<typeof reportPage>
export type AccessGrid = z.infer<typeof accessGrid>
export type Explanation = z.infer<typeof explanation>
export type Identity = z.infer<typeof identity>
export type WhoCanQuery = z.infer<typeof whoCanQuery>
export type WhatCanQuery = z.infer<typeof whatCanQuery>
export type ReportQuery = z.infer<typeof reportQuery>
export type ExplainQuery = z.infer<typeof explainQuery>
