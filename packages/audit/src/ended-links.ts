import type { Note } from '@toolplane/api'
import { outlivedLinks } from '@toolplane/model'
import type { Trial } from './access-change.ts'

/** No rollback brings a link back, so a plan says when it ends some. */
export function* endedLinks({ before, after, effect, visible }: Trial): Generator<Note> {
  for (const route of effect.routes) {
    const outlived = outlivedLinks(after, route).length
    const ended = outlived && outlived - outlivedLinks(before, route).length
    if (ended <= 0 || !visible(route)) continue
    const accounts = ended === 1 ? '1 account' : `${ended} accounts`
    yield {
      code: 'ended-links',
      message: `this unlinks ${accounts} on ${route}, and a rollback cannot link them again`,
    }
  }
}
