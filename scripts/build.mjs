// Bundles the command into dist/toolplane.js, and chunks that it loads when it needs them.
import { mkdir, readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import writeFileAtomic from 'write-file-atomic'
import { bundleOptions, root } from './bundle-options.mjs'
import { thirdPartyNotices } from './notices.mjs'

const entry = join(root, 'dist/toolplane.js')
const chunks = join(root, 'dist/chunks')
const keepOldChunksMs = 24 * 60 * 60 * 1000

const { outputFiles } = await build({
  ...bundleOptions,
  entryPoints: { toolplane: 'packages/cli/src/main.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  // Node keeps all source in memory, at two bytes a character if one comment is not Latin-1. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  write: false,
}).catch((error) => {
  if (!error.errors) throw error
  // esbuild has printed them.
  process.exit(1)
})

// A running command loads chunks late, so each file appears whole, the entry last, and old chunks stay a while.
await mkdir(chunks, { recursive: true })
for (const { path, contents } of outputFiles.toSorted((a, b) => (a.path === entry) - (b.path === entry))) {
  await writeFileAtomic(path, contents, { mode: path === entry ? 0o755 : 0o644, fsync: false })
}
await writeFileAtomic(join(root, 'dist/THIRD-PARTY-NOTICES'), thirdPartyNotices(), { fsync: false })
for (const name of await readdir(chunks)) {
  const path = join(chunks, name)
  const written = await stat(path).catch(() => undefined)
  if (written && Date.now() - written.mtimeMs > keepOldChunksMs) await rm(path, { force: true })
}

await import('../packages/console/build.mjs')
