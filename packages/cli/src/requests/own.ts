import type { Client } from '@toolplane/client'
import { hasStatus } from '../failure.ts'

/** In place of a subject: whoever is signed in. */
export const me = 'me'

/** Asks as a viewer would. Someone who is refused that about themselves gets the answer that takes no role. */
export async function orAboutOneself<Answer, Own>(
  client: Client,
  subject: string,
  asViewer: () => Promise<Answer>,
  asOneself: () => Promise<Own>,
): Promise<Answer | Own> {
  if (subject === me) return asOneself()
  try {
    return await asViewer()
  } catch (error) {
    if (hasStatus(error, 403, 404) && (await client.whoAmI()).subject === subject) return asOneself()
    throw error
  }
}
