import { readFileSync } from 'node:fs'
import { type PackageSet, pinFile } from './install.ts'

/** A package, and where its version is pinned. `root` is Toolplane's own lock file. */
export type Pinned = [PackageSet | 'root', string]

export function versionOf([set, name]: Pinned): string {
  if (set === 'root' || set === 'npm') {
    const file = set === 'root' ? 'package-lock.json' : pinFile('package-lock.json')
    return JSON.parse(readFileSync(file, 'utf8')).packages[`node_modules/${name}`].version
  }
  return readFileSync(pinFile(`${set}.txt`), 'utf8').match(new RegExp(`^${name}==(\\S+)`, 'm'))[1]
}
