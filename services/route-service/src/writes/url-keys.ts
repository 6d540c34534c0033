import {
  type Declared,
  formatPath,
  isMasked,
  type Manager,
  mapTexts,
  maskedValue,
  maskText,
  refOf,
  type Steps,
  secretParameters,
  type World,
} from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { everHeld, type HeldText } from '@toolplane/store/queries/ever-held'
import { fitted } from '../cluster/declare.ts'
import type { Context } from '../context.ts'
import { type Objection, type RequestedEdit, refuseAny, withdrawAny } from './requested.ts'

const credentialRemedy =
  "take it out, list it in the GatewayPolicy's credentials with queryParameter, and name that in the RoutePolicy's upstreamAuth"
const issuerRemedy = 'give an address that needs none'

/** The fields whose URLs may have a query. */
const remedies = new Map([
  ['spec.upstream.external.url', credentialRemedy],
  ['url', credentialRemedy],
  ['spec.auth.issuer', issuerRemedy],
  ['spec.auth.jwksUrl', issuerRemedy],
])

type Suspect = HeldText & Objection

/** An object's texts that hold a key, by field. */
function keysIn(object?: Declared): Map<string, string> {
  const found = new Map<string, string>()
  mapTexts(object, (text, path) => {
    if (maskText(text) !== text) found.set(formatPath(path), text)
    return text
  })
  return found
}

/** Never quotes a value. A mask in free text matters only where it could take the place of a key. */
function problemWith(text: string, field: string, holdsKeys: boolean): string | undefined {
  const remedy = remedies.get(field)
  if (isMasked(text) && (remedy || holdsKeys)) {
    return `has ${maskedValue} in place of a key, and is not the address that is stored; ${remedy ?? 'give the true one'}`
  }
  const [name] = (remedy && secretParameters(text)[0]) || []
  return name && `has a key in its query (${name.slice(0, 128)}), which history would keep; ${remedy}`
}

/** Puts back the keys that an answer had masked, and notes in `suspects` what is left to object to. */
function unmask(world: World, edit: RequestedEdit, suspects: Suspect[], mayWrite: boolean): RequestedEdit {
  let stored: Map<string, string> | undefined
  const object = mapTexts(edit.object, (text, path) => {
    if (!isMasked(text) && maskText(text) === text) return text
    stored ??= keysIn(world.objects.find(edit.ref))
    const field = formatPath(path)
    const current = stored.get(field)
    // A viewer's right guess at a key fares as a wrong one: refused in an address, and no change in free text.
    const isSame = mayWrite
      ? text === current
      : !remedies.has(field) && maskText(text) === maskText(current ?? '')
    if (current && (isSame || text === maskText(current))) return current
    const message = problemWith(text, field, stored.size > 0)
    const shown = field === 'url' ? 'status.url' : field.replace(/^(?=labels|annotations)/, 'metadata.')
    if (message) suspects.push({ ...refOf(edit.ref), path: [...path], text, edit, field: shown, message })
    return text
  })
  return object === edit.object ? edit : { ...edit, object }
}

function* withQueries(edits: RequestedEdit[]): Steps<Set<RequestedEdit>> {
  const queried = new Set<RequestedEdit>()
  for (const edit of edits) {
    if (edit.object && JSON.stringify(edit.object).includes('?')) queried.add(edit)
    yield
  }
  return queried
}

/**
 * The edits as they are to be stored. A URL that would bring a key into history is refused, or in a cluster withdrawn.
 * One that the object has ever had brings nothing new, so it survives a rollback of a release, and a time in which
 * it was withdrawn. Check rights first, or the answer would tell a stranger whether a guess at a key is right.
 */
export async function withoutNewKeys(
  { follower, database }: Context,
  edits: RequestedEdit[],
  manager: Manager,
  mayWrite = (_namespace: string) => true,
): Promise<RequestedEdit[]> {
  // Most writes have no query anywhere, and need no look at the world.
  const queried = await inSteps(withQueries(edits))
  if (queried.size === 0) return edits
  const world = await follower.catchUp()
  const suspects: Suspect[] = []
  const unmasked = edits.map((edit) =>
    queried.has(edit) ? unmask(world, edit, suspects, mayWrite(edit.ref.namespace)) : edit,
  )
  const known = new Set(
    await everHeld(
      database.db,
      suspects.filter(({ namespace }) => mayWrite(namespace)),
    ),
  )
  const objections = suspects.filter((suspect) => !known.has(suspect))
  if (manager !== 'kubernetes') refuseAny(objections)
  return withdrawAny(unmasked, objections, ({ field, message }) => ({
    reason: 'Invalid',
    message: fitted(`${field}: ${message}`),
  }))
}

/** For Toolplane's own settings. */
export const refuseNewKeys = (context: Context, all: { object: Declared }[]) =>
  withoutNewKeys(
    context,
    all.map(({ object }) => ({ ref: object, object })),
    'api',
  )
