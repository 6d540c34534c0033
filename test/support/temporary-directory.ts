import { mkdtemp } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** It is removed when the test run ends. The space in its name is there to find faults of quoting. */
export const temporaryDirectory = () => mkdtemp(join(process.env.TOOLPLANE_TEST_DIR ?? tmpdir(), 'a dir-'))
