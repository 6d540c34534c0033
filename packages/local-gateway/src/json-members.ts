import { createScanner } from 'jsonc-parser'

export type Member = [key: string, json: string]

/** Splits a valid JSON object. Unlike JSON.parse, it keeps repeated keys and the digits of each number. */
export function membersOf(json: string): Member[] {
  const scanner = createScanner(json, true)
  const members: Member[] = []
  let depth = 0
  let key: string | undefined
  let start = 0
  do {
    scanner.scan()
    const offset = scanner.getTokenOffset()
    const first = json[offset]
    if (depth === 1) {
      if (first === '"' && key === undefined) key = scanner.getTokenValue()
      else if (first === ':') start = offset + 1
      else if ((first === ',' || first === '}') && key !== undefined) {
        members.push([key, json.slice(start, offset).trim()])
        key = undefined
      }
    }
    if (first === '{' || first === '[') depth++
    else if (first === '}' || first === ']') depth--
  } while (depth > 0)
  return members
}

export const joinMembers = (members: Member[]): string =>
  `{${members.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(',')}}`

export const repeatsKey = (members: Member[]): boolean => new Map(members).size < members.length
