import { issuerNameForm, parseSubject, subjectTypes } from '../subjects.ts'

/** A mark, and the slip that leaves it. The first that matches is named. None may take quadratic time. */
type Marks = [mark: RegExp, cause: string][]

const oneEach = 'give each its own item in the list'
const dash = 'holds a dash of a list; indent every dash alike, with one to a line'
const comment = 'holds a comment; remove it'
const causeIn = (marks: Marks, text: string) => marks.find(([mark]) => mark.test(text))?.[1]

const inAnyText: Marks = [
  [/^[-–•]\s+\S/, dash],
  [/\S ?[,;]\s*$/, 'ends in a comma or semicolon; items on lines of their own take none'],
  [/^["'`“‘](?=.*\w).*["'`”’]$/, 'is in a second pair of quotes, or in curly ones; remove them'],
  [/^\[(?=.*\w).*\]$/, 'is a list inside one text; remove the quotes around it, or the brackets'],
  [/\$\{\w|\{\{ ?[.\w]|^<\w.*>$/, 'holds a placeholder that was not filled in'],
  [/\S\s+#\s+\S/, comment],
  // Joiners are left out, since some scripts and emoji need them.
  [/[\u00a0\u00ad\u200b\u200e\u200f\u202a-\u202f\u2060\ufeff]/, 'holds an invisible character; type it anew'],
]

const type = `(?:${subjectTypes.filter((one) => one !== 'anonymous').join('|')})(?:@${issuerNameForm})?:`

const severalSubjects = `holds more than one subject; ${oneEach}`
const severalIds = `holds more than one id; ${oneEach}, with its type`

const inAnyId: Marks = [
  [new RegExp(`\\s[-–]\\s*["']?(?:${type}|anonymous$)`), dash],
  [new RegExp(`[\\s,;|&]["']?${type}|[,;] ?anonymous$`), severalSubjects],
  // Not in a path or after a colon, as in `/staff/team:sre` and `repo:acme/agent:ref:main`.
  [new RegExp(`^(?!/)[^:]*[^\\w:.-]${type}|^[^:@]*@[^:]*${type}`), severalSubjects],
  [new RegExp(`^${type}`), 'has its type twice'],
  [/\p{Cc}/u, `holds a line break or another control character; if it is several subjects, ${oneEach}`],
  [/^[^"“]*["”]$/, 'ends in a stray quote'],
  ...inAnyText,
]

/** Not for groups, whose names are prose such as `Sales, EMEA - Leads`. */
const inCallerId: Marks = [
  [/\s[-–]|[-–]\s/, dash],
  [/\s(?:#|\/\/)/, comment],
  [/[,;]|\s(?:and\s|or\s|[|/&+])|[|/&+]\s/, severalIds],
  // Two addresses, or one provider twice. A single id may hold any of these separators: `samlp|corp|bob@example.com`.
  [/@[^\s@]+\s+[^\s@]+@|@[\w-]+\.[\w.-]*[a-z][^\w.@-][^@]*@[\w-]+\.|^([^|]+\|)[^|]+\|\1/i, severalIds],
  [/@[^\s@]+\s+\S/, 'has text after an address; give only the id that the token holds'],
  [
    /^[!^]|^\([^()|]*\|[^()]*\)|^\[\w+\]\w/,
    'looks like a pattern, but a subject is none; name each one, or a team or group',
  ],
  [/\s<[^\s@]+@[^\s@]+>$/, 'is a name with an address; give only the id that the token holds'],
]

/** An LDAP name such as `CN=Doe\, Jo,OU=Staff`, or one URL. */
const takesCommas =
  /^[A-Za-z]+=(?:[^\\,;]|\\.)+(?:[,;] ?[A-Za-z]+=(?:[^\\,;]|\\.)+)*$|^https?:\/\/(?!.*[,;]https?:)\S+$/

export function subjectSlip(text: string): string | undefined {
  if (/^\w+:\w[\w.-]*(?:[@|][\w.-]+)?$/.test(text)) return undefined
  const subject = parseSubject(text)
  if (!subject) return causeIn(inAnyText, text)
  const { type, id } = subject
  const cause = causeIn(inAnyId, id)
  if (cause) return cause
  if (/^\*\S+$|.\*$|\*@|@\*/.test(id))
    return 'holds a *, but a subject is no glob; name each one, or a team or group'
  return type === 'group' || takesCommas.test(id) ? undefined : causeIn(inCallerId, id)
}

// What sets `delete_*` and `dropTable` apart from the words of a name such as `Get weather`.
const toolWord = /\w[_*]|[_*]\w|[a-z][A-Z]|\w-\w/

const inEntry: Marks = [
  [/(?:^|\S\s+)[-–](?:\s+\S|[\w*]{2})/, dash],
  ...inAnyText,
  [/\{[^{},]*,/, `holds braces, but a glob has only * and ?; ${oneEach}`],
  [/[\w*?"']\s*[,;|]\s*[\w*?"']|\w\*[&+][\w*]|_\*\/\w+_\*/, `holds more than one name or glob; ${oneEach}`],
  [/\*\s+(?:#|\/\/)/, comment],
  // Not `github.*`, since many names hold dots.
  [
    /^[!^]\S|[\w*]\$$|\[[\w!^-]+\]|^\.\*|[_-]\.\*|\.\+|\\[wdsSb.]\W|\(\?|^\/[^/]+\/i?$|^%\w|\w%$/,
    'looks like another kind of pattern, but a glob has only * and ?',
  ],
  [/^\s+[\w.*?-]{3,}\s*$|^[\w.*?-]{3,}\s+$/, 'starts or ends with a space or a line break'],
  [/^["'][\w.*?-]{3,}$|^[\w.*?-]{3,}["']$/, 'has a stray quote'],
]

export function entrySlip(text: string): string | undefined {
  if (/^[\w*?]*$/.test(text)) return undefined
  const words = text.trim().split(/\s+/)
  const several =
    words.filter((word) => toolWord.test(word)).length > 1 ||
    (words.length > 1 && /[a-z]_[\w*]/i.test(text)) ||
    /\w{2}\*?[ \r]*\n\s*\*?\w{2}/.test(text)
  const cause = causeIn(inEntry, text) ?? (several && `holds more than one name or glob; ${oneEach}`)
  return cause ? `${cause} (if a tool's name really is so, write ? for that character)` : undefined
}
