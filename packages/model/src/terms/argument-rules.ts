import { isEqual } from 'es-toolkit'
import { argumentName } from '../catalog/declared-arguments.ts'
import { isRecord } from '../field-path.ts'
import { isGlob } from '../glob.ts'
import { limits } from '../limits.ts'
import { someOf } from '../some-of.ts'
import { compileCover, compileUnder, compileValues } from './strict-names.ts'

/** All that it states must hold. */
export interface ArgumentRule {
  under?: string[]
  oneOf?: string[]
  min?: number
  max?: number
}

/** By the argument's name, in which a dot reaches into an object. */
export type ArgumentRules = Record<string, ArgumentRule>

/** Some upstreams match keys whatever their case, Go's by Unicode's rules. */
export const foldCase = (key: string): string => key.replaceAll('İ', 'i').toUpperCase().toLowerCase()

const either = (items: string[]) => (items.length > 3 ? `one of ${someOf(items)}` : items.join(' or '))

function describeRule({ under, oneOf, min, max }: ArgumentRule): string {
  const parts = [
    under && `under ${either(under)}`,
    oneOf && `matching ${either(oneOf.map((entry) => JSON.stringify(entry)))}`,
    min !== undefined && `at least ${min}`,
    max !== undefined && `at most ${max}`,
  ]
  return parts.filter(Boolean).join(' and ')
}

/** Such as `limit at most 100, path under /srv/docs`. */
export const describeRules = (rules: ArgumentRules): string =>
  Object.entries(rules)
    .map(([name, rule]) => `${name} ${describeRule(rule)}`)
    .sort()
    .join(', ')

/** For whoever must correct the call. */
function demandOf(rule: ArgumentRule): string {
  const what = describeRule(rule)
  if (rule.under)
    return `an absolute path ${what}, written plainly: no "..", "//", "~", backslash or percent-escape`
  return rule.oneOf ? `text ${what}${rule.oneOf.some(isGlob) ? ', with no ".."' : ''}` : `a number, ${what}`
}

function compileRule({ under, oneOf, min, max }: ArgumentRule): (value: unknown) => boolean {
  const tests = [...(under ? [compileUnder(under)] : []), ...(oneOf ? [compileValues(oneOf)] : [])]
  if (tests.length > 0) return (value) => typeof value === 'string' && tests.every((test) => test(value))
  // Past these, the number that was parsed may not be the one that was written.
  const [least, most] = [min ?? Number.MIN_SAFE_INTEGER, max ?? Number.MAX_SAFE_INTEGER]
  return (value) => typeof value === 'number' && least <= value && value <= most
}

/** One call's arguments, as all of a caller's grants see them. */
export interface JudgedCall {
  arguments: unknown
  /** What the tool's schema declares. */
  declared: readonly string[]
  /** How many more characters may be looked at. */
  room: number
}

const tooMuch = `the ruled arguments must be shorter than ${limits.ruledCharactersPerCall} characters in all`

const quoted = (name: string) => JSON.stringify(name.slice(0, limits.argumentNameBytes))

/** Says what is wrong with a call's arguments, if anything is. It never quotes a value. */
export type ArgumentJudge = (call: JudgedCall) => string | undefined

function compileArgument(name: string, rule: ArgumentRule): ArgumentJudge {
  const holds = compileRule(rule)
  const unmet = `"${name}" must be ${demandOf(rule)}`
  const keys = name.split('.')

  /** A key that the server ignores, or reads in place of the ruled one, would make that a dummy. */
  function strayKey(object: object, depth: number, call: JudgedCall): string | undefined {
    const [ruled = '', within] = [keys[depth], keys.slice(0, depth).join('.')]
    const present = Object.keys(object)
    // Listing them costs the same however early one is found wrong.
    call.room -= present.length
    for (const key of present) {
      call.room -= key.length
      if (call.room < 0) return tooMuch
      if (key === ruled) continue
      if (foldCase(key) === foldCase(ruled)) return `${quoted(key)} differs from "${ruled}" only in case`
      const given = argumentName(within, key)
      if (!call.declared.includes(given)) return `${quoted(given)} is not an argument that the tool declares`
    }
    return undefined
  }

  function faultAt(value: unknown, depth: number, call: JudgedCall): string | undefined {
    call.room -= typeof value === 'string' ? value.length + 1 : 1
    if (call.room < 0) return tooMuch
    const key = keys[depth]
    if (key === undefined) return holds(value) ? undefined : unmet
    if (!isRecord(value) || !Object.hasOwn(value, key)) return unmet
    const inner = value[key]
    const items = Array.isArray(inner) ? inner : [inner]
    let fault = items.length === 0 ? `${unmet}, and a list must not be empty` : strayKey(value, depth, call)
    for (const item of items) {
      fault ??= faultAt(item, depth + 1, call)
      if (fault) break
    }
    return fault
  }

  return (call) => faultAt(call.arguments, 0, call)
}

export function compileRules(rules: ArgumentRules): ArgumentJudge {
  const judges = Object.entries(rules).map(([name, rule]) => compileArgument(name, rule))
  return (call) => {
    for (const judge of judges) {
      const fault = judge(call)
      if (fault) return fault
    }
    return undefined
  }
}

function isRuleWithin(narrow: ArgumentRule, wide: ArgumentRule): boolean {
  if (isEqual(narrow, wide)) return true
  const { under, oneOf, min, max } = wide
  if (narrow.oneOf && !narrow.oneOf.some(isGlob)) return narrow.oneOf.every(compileRule(wide))
  return (
    (!under || !!narrow.under?.every(compileUnder(under))) &&
    (!oneOf || !!narrow.oneOf?.every(compileCover(oneOf, compileValues))) &&
    (min === undefined || (narrow.min ?? -Infinity) >= min) &&
    (max === undefined || (narrow.max ?? Infinity) <= max)
  )
}

/** Whether all arguments that one set of rules allows are sure to pass the other. */
export const areRulesWithin = (narrow: ArgumentRules = {}, wide: ArgumentRules = {}): boolean =>
  narrow === wide ||
  Object.entries(wide).every(
    ([name, rule]) => Object.hasOwn(narrow, name) && isRuleWithin(narrow[name] as ArgumentRule, rule),
  )
