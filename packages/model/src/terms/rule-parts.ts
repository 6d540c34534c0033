import type { ArgumentRule, ArgumentRules } from './argument-rules.ts'

export const ruleTests = ['under', 'oneOf', 'min', 'max'] as const

/** One piece of a rule, as a flag or a line of a form gives it. */
export type RulePart = [argument: string, test: (typeof ruleTests)[number], value: string]

/** Further directories and globs for an argument add to its list. It throws on a bound that is no number. */
export function rulesFrom(parts: RulePart[]): ArgumentRules | undefined {
  const rules = new Map<string, ArgumentRule>()
  for (const [argument, test, value] of parts) {
    const rule = rules.get(argument) ?? {}
    if (test === 'under' || test === 'oneOf') rule[test] = [...new Set([...(rule[test] ?? []), value])].sort()
    else if (test in rule) throw new RangeError(`${argument} has ${test} twice`)
    else if (/^-?\d+(\.\d+)?$/.test(value)) rule[test] = Number(value)
    else throw new RangeError(`the ${test} of ${argument} must be a number, not "${value}"`)
    rules.set(argument, rule)
  }
  return rules.size > 0 ? Object.fromEntries(rules) : undefined
}
