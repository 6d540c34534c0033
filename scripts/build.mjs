// Bundles the command into dist/toolplane.js, and chunks that it loads when it needs them.
import { mkdir, readdir, readFile, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import writeFileAtomic from 'write-file-atomic'

const root = join(import.meta.dirname, '..')
const entry = join(root, 'dist/toolplane.js')
const chunks = join(root, 'dist/chunks')
const keepOldChunksMs = 24 * 60 * 60 * 1000

const rawImports = {
  name: 'raw-imports',
  setup(bundler) {
    bundler.onLoad({ filter: /./ }, async ({ path, suffix }) =>
      suffix === '?raw' ? { contents: await readFile(path), loader: 'text' } : undefined,
    )
  },
}

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: { toolplane: 'packages/cli/src/main.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // PGlite finds its WebAssembly and data files beside its own code.
  external: ['@electric-sql/pglite'],
  // Its default entry hides its imports from a bundler.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  // CommonJS dependencies expect these.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
  plugins: [rawImports],
  logLevel: 'warning',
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
for (const name of await readdir(chunks)) {
  const path = join(chunks, name)
  const written = await stat(path).catch(() => undefined)
  if (written && Date.now() - written.mtimeMs > keepOldChunksMs) await rm(path, { force: true })
}
