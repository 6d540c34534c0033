import { z } from 'zod'
import { isArgumentName } from '../catalog/declared-arguments.ts'
import { limits } from '../limits.ts'
import { isAbsolutePath } from '../terms/strict-names.ts'
import { globs } from './fields.ts'

const directory = z
  .string()
  .max(limits.globLength)
  .refine((path) => !path.includes('*'), 'is a directory, not a glob; it covers all that is below it')
  .refine(isAbsolutePath, 'must be an absolute path with no "..", "//", "~", backslash or percent-escape')

const bound = z.number().min(Number.MIN_SAFE_INTEGER).max(Number.MAX_SAFE_INTEGER).optional()

const rule = z
  .strictObject({
    under: z
      .array(directory)
      .min(1)
      .max(limits.globsPerList)
      .optional()
      .describe('It is an absolute path, and one of these directories or below one.'),
    oneOf: globs.min(1).optional().describe('It is text that matches one of these names or globs.'),
    min: bound.describe('It is a number, and at least this.'),
    max: bound.describe('It is a number, and at most this.'),
  })
  .superRefine(({ under, oneOf, min, max }, context) => {
    const refuse = (message: string) => context.addIssue({ code: 'custom', message })
    const [isText, isNumber] = [!!(under ?? oneOf), (min ?? max) !== undefined]
    if (!isText && !isNumber) refuse('must have under, oneOf, min or max')
    if (isText && isNumber)
      refuse('cannot hold, since under and oneOf are for text, and min and max for numbers')
    if ((min ?? -Infinity) > (max ?? Infinity)) refuse('cannot hold, since min is above max')
  })

function isRuledName(name: string): boolean {
  const keys = name.split('.')
  return (
    isArgumentName(name) && keys.length <= limits.argumentDepth && keys.every((key) => /^[^\\"]+$/.test(key))
  )
}

export const argumentRules = z.record(z.string(), rule).superRefine((rules, context) => {
  const names = Object.keys(rules)
  if (names.length === 0 || names.length > limits.rulesPerGrant)
    context.addIssue({ code: 'custom', message: `must have 1 to ${limits.rulesPerGrant} rules` })
  for (const name of names.filter((one) => !isRuledName(one))) {
    const message = `must be an argument's name of up to ${limits.argumentNameBytes} bytes, or up to ${limits.argumentDepth} names joined by dots`
    context.addIssue({ code: 'custom', path: [name], message })
  }
})
