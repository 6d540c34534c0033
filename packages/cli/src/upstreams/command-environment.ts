import { Failure } from '../failure.ts'

// Enough to find programs and their caches. The rest of a shell's variables may hold secrets.
const inherited = ['HOME', 'LANG', 'LOGNAME', 'PATH', 'SHELL', 'TMPDIR', 'TZ', 'USER']

/** Each of `given` is NAME=VALUE, or a NAME whose value is this process's. */
export function commandEnvironment(given: string[] = []): Record<string, string> {
  const entries = [...inherited.filter((name) => name in process.env), ...given].map((entry) => {
    const [, name = '', own] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(entry) ?? []
    const value = own ?? process.env[name]
    if (value === undefined)
      throw new Failure('--env takes NAME=VALUE, or the name of a variable that is set')
    return [name, value]
  })
  return Object.fromEntries(entries)
}
