import type { Section } from './section.ts'
import { residentMemory } from './support/service-process.ts'

/** Resident memory, after whichever sections ran before this one. */
export const memory: Section = {
  name: 'memory',
  async run({ installation, report }) {
    for (const [name, { pid }] of Object.entries((await installation()).services)) {
      report({ work: `Memory of ${name}`, unit: 'MB', value: await residentMemory(pid) })
    }
  },
}
