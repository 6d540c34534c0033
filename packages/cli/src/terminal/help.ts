import { basename, relative } from 'node:path'
import { join } from 'shlex'
import { columns } from './output.ts'

export const helpSection = (title: string, rows: string[][]): string =>
  ['', `${title}:`, ...columns(rows).map((row) => `  ${row}`)].join('\n')

export const examples = (...commands: string[]): string =>
  helpSection(
    'Examples',
    commands.map((command) => [`toolplane ${command}`]),
  )

/** This program as its user must type it: by name once installed, and by path from a clone. */
function ownName(): string[] {
  const script = process.argv[1] ?? 'toolplane'
  if (basename(script) === 'toolplane') {
    return process.env.npm_command === 'exec' ? ['npx', 'toolplane'] : ['toolplane']
  }
  // `npm run` moves to the package's root, and keeps the user's directory in INIT_CWD.
  const path = relative(process.env.INIT_CWD ?? process.cwd(), script)
  return [path.startsWith('../') ? script : `./${path}`]
}

/** A command to try next, which works as printed. */
export const suggestion = (words: string[], { dir }: { dir?: string } = {}): string =>
  `  ${join([...ownName(), ...words, ...(dir ? ['--dir', dir] : [])])}`
