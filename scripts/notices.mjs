import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from './bundle-options.mjs'

const noticeFile = /^(licen[cs]e|copying|notice)/i

function noticeOf([path, { version, license = 'see below' }]) {
  const texts = readdirSync(join(root, path), { withFileTypes: true })
    .filter((entry) => entry.isFile() && noticeFile.test(entry.name))
    .map(({ name }) => readFileSync(join(root, path, name), 'utf8').trim())
  return [`${path.split('node_modules/').at(-1)} ${version} (${license})`, ...texts].join('\n\n')
}

/** The licences of all that the command and the console may bundle. */
export function thirdPartyNotices() {
  // npm's record of what is installed, which leaves out the packages of other platforms.
  const { packages } = JSON.parse(readFileSync(join(root, 'node_modules/.package-lock.json'), 'utf8'))
  const notices = Object.entries(packages)
    .filter(
      ([path, { dev, devOptional, link }]) => path.includes('node_modules/') && !dev && !devOptional && !link,
    )
    .map(noticeOf)
  const sections = ['Toolplane includes code from these packages.', ...new Set(notices)]
  return `${sections.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`
}
