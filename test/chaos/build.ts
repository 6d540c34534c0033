import { cp, readFile, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { bundleOptions, root } from '../../scripts/bundle-options.mjs'

// esbuild cannot be bundled, and `npm run chaos` bundles this file.
const { build } = createRequire(join(root, 'package.json'))('esbuild')

export interface Patch {
  file: string
  /** Must occur once. */
  old: string
  with: string
}

const patching = (patch: Patch) => ({
  name: 'patch',
  setup(bundler) {
    bundler.onLoad({ filter: new RegExp(`${patch.file}$`) }, async ({ path }) => {
      const parts = (await readFile(path, 'utf8')).split(patch.old)
      if (parts.length !== 2) throw new Error(`"${patch.old}" must occur once in ${patch.file}`)
      return { contents: parts.join(patch.with), loader: 'ts' }
    })
  },
})

/** A build that belongs to one run, so that nothing changes under it. A patch makes it a broken one. */
export async function buildInto(dir: string, patch?: Patch) {
  await build({
    ...bundleOptions,
    entryPoints: { toolplane: 'packages/cli/src/main.ts', proxy: 'test/chaos/proxy-main.ts' },
    outdir: dir,
    splitting: true,
    plugins: [...(patch ? [patching(patch)] : []), ...bundleOptions.plugins],
  })
  await writeFile(join(dir, 'package.json'), '{"type": "module"}')
  await cp(join(root, 'migrations'), join(dir, 'migrations'), { recursive: true })
  return { command: join(dir, 'toolplane.js'), proxy: join(dir, 'proxy.js') }
}
