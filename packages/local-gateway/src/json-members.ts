export type Member = [key: string, json: string]

// Up to the next bracket, comma or colon outside a string. A tokenizer would decode every string on the way.
const throughNextMark = /[^"{}[\],:]*(?:"[^"\\]*(?:\\.[^"\\]*)*"\s*)?[{}[\],:]/y

/** Splits a valid JSON object. Unlike JSON.parse, it keeps repeated keys and the digits of each number. */
export function membersOf(json: string): Member[] {
  const members: Member[] = []
  let depth = 0
  let key: string | undefined
  let start = 0
  throughNextMark.lastIndex = 0
  while (throughNextMark.test(json)) {
    const offset = throughNextMark.lastIndex - 1
    const mark = json[offset]
    if (mark === '{' || mark === '[') {
      if (++depth === 1) start = offset + 1
      continue
    }
    if (depth === 1) {
      const text = json.slice(start, offset).trim()
      if (mark === ':') key = JSON.parse(text)
      else if (key !== undefined) members.push([key, text])
      start = offset + 1
    }
    if (mark === '}' || mark === ']') depth--
  }
  return members
}

export const joinMembers = (members: Member[]): string =>
  `{${members.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(',')}}`

export const repeatsKey = (members: Member[]): boolean => new Map(members).size < members.length
