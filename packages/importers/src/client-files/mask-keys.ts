import { carriesCredential } from '@toolplane/model'
import { isSecret, maskedValue } from '@toolplane/model/schemaless'

/** Whether the name of a flag, variable or header says that its value is a key. */
export const namesKey = (name: string): boolean =>
  carriesCredential(name.toLowerCase()) ||
  isSecret(name, 'value') ||
  /^(authorization|cookie)$|(^|[-_])pass(phrase)?$/i.test(name)

const longRun = /[\w+=~-]{20,}/g
/** Letters and digits in turn, or cases in turn, which names and versions seldom have. */
const isRandom = (run: string) =>
  (run.match(/\d[A-Za-z]|[A-Za-z]\d/g) ?? []).length >= 3 ||
  (run.match(/[a-z][A-Z]/g) ?? []).length >= 5 ||
  isSecret('', run)

export const looksLikeKey = (text: string): boolean => (text.match(longRun) ?? []).some(isRandom)

/** A variable is no key, nor is the digest or commit that says which code runs. */
const runOrNoKey = new RegExp(
  String.raw`(\$\{\w+\}|@sha256:[0-9a-f]{64}\b|\.git[@#][0-9a-f]{40}\b)|${longRun.source}`,
  'g',
)
const onlyVariable = /^((Bearer|Basic|Token) )?\$\{\w+\}$/i
/** A substitution or a call runs whatever it is named, so whoever confirms a command must know that one is hidden. */
const mayRun = /[`(\n]/

function hide(value: string): string {
  if (onlyVariable.test(value) || /^(true|false|)$/.test(value)) return value
  return mayRun.test(value) ? `${maskedValue}_MAY_BE_CODE` : maskedValue
}

/** `name=value`, `name: value`, `"name":"value"` and `--name value`, as in a URL, in JSON or in a shell's line. */
const named =
  /(?<![\w-])([\w-]{1,64})(["']? ?[=:] ?|(?<=--[\w-]{1,62}) )(?=("[^"]*"|'[^']*'|(?:(?:Bearer|Basic|Token) )?[^\s"'&;|]{1,4096}))/gi

function maskNamed(text: string): string {
  let masked = ''
  let end = 0
  for (const { index, 0: head, 1: name = '', 3: given = '' } of text.matchAll(named)) {
    const [, quote = '', value = ''] = /^(["']?)(.*)\1$/s.exec(given) ?? []
    if (index < end || !namesKey(name)) continue
    masked += `${text.slice(end, index)}${head}${quote}${hide(value)}${quote}`
    end = index + head.length + given.length
  }
  return masked + text.slice(end)
}

/** Hides what may be a key in free text, and leaves the rest to be read. */
export const maskKeys = (text: string): string =>
  maskNamed(text.replace(/(?<=:\/\/[^\s/:@]{0,256}:)[^\s/]+(?=@)/g, hide))
    .replace(/(?<=\bBearer )[^\s"']+/g, hide)
    .replace(runOrNoKey, (run, noKey) => (!noKey && isRandom(run) ? maskedValue : run))

/** The same for a command line, where a flag's value is a word of its own and may hold any character. */
export const maskWords = (words: string[]): string[] =>
  words.map((word, index) => {
    const flag = /^--?([\w-]+)$/.exec(words[index - 1] ?? '')?.[1]
    if (flag && namesKey(flag) && !word.startsWith('--')) return hide(word)
    const [, name = '', value = ''] = /^(--?[\w-]+|[A-Z_]+(?==\S*$))=(.*)$/s.exec(word) ?? []
    return namesKey(name) ? `${name}=${hide(value)}` : maskKeys(word)
  })
