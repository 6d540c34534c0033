import { z } from 'zod'
import { limits } from '../limits.ts'
import { isGroup, type SubjectType } from '../subjects.ts'
import { argumentRules } from './argument-rule.ts'
import { agentId, globs, objectName, reason, subject, timestamp } from './fields.ts'
import { roles } from './names.ts'

const people: SubjectType[] = ['user', 'service_account', 'team', 'group', 'anonymous']

const subjects = (item: z.ZodString) =>
  z.array(item).min(1).max(limits.subjectsPerGrant).describe('Whom it applies to.')

const expiresAt = timestamp.optional().describe('When it ends, with a time zone. Without this it never ends.')

export const toolGrantSpec = z
  .strictObject({
    subjects: subjects(subject([...people, 'agent'], { allowEveryUser: true })),
    route: objectName.describe('A ToolRoute in the same namespace.'),
    tools: globs
      .min(1, 'must not be empty; leave it out to grant the whole route')
      .optional()
      .describe(
        'Names or globs of tools. A grant with no tools, readOnly, arguments, prompts or resources is of the whole route.',
      ),
    readOnly: z
      .boolean()
      .optional()
      .describe('Only those tools whose catalogued definition has readOnlyHint.'),
    arguments: argumentRules
      .optional()
      .describe(
        'Rules by argument, which must all hold. Only tools that declare these arguments are covered.',
      ),
    prompts: globs.min(1).optional().describe('Names or globs of prompts.'),
    resources: globs.min(1).optional().describe('URIs or globs of resources.'),
    expiresAt,
    reason: reason.optional(),
  })
  .refine(({ readOnly, tools, arguments: rules }) => readOnly !== false || tools || rules, {
    path: ['readOnly'],
    error: 'can be false only beside tools or arguments; leave it out, or name the tools',
  })

export const agentGrantSpec = z.strictObject({
  subjects: subjects(subject(people, { allowEveryUser: true })),
  agent: agentId.describe('The agent that these subjects may act through.'),
  expiresAt,
  reason: reason.optional(),
})

export const teamSpec = z.strictObject({
  members: z
    .array(subject(['user', 'service_account', 'group']))
    .max(limits.membersPerTeam)
    .refine(
      (members) => members.filter(isGroup).length <= limits.groupsPerTeam,
      `must hold at most ${limits.groupsPerTeam} groups`,
    )
    .describe('Who gets what is granted to the team. A group stands for everyone whose token holds it.'),
})

export const blockSpec = z.strictObject({
  subjects: subjects(subject(['user', 'service_account', 'agent'])),
  reason: reason.optional(),
})

export const roleGrantSpec = z.strictObject({
  subjects: subjects(subject(['user', 'service_account', 'team', 'group'], { allowEveryUser: true })),
  role: z.enum(roles).describe('A viewer reads, an editor also writes, and an admin also grants roles.'),
})
