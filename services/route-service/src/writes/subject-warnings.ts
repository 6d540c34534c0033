import type { Note } from '@toolplane/api'
import { inForce, type Trial } from '@toolplane/audit'
import {
  type Change,
  describeRef,
  gatewayIssuers,
  grantKinds,
  identitiesOf,
  isCaller,
  isGrant,
  isGroup,
  MultiMap,
  parseSubject,
  type Steps,
  someOf,
  subjectsOf,
  traitsOf,
  type World,
} from '@toolplane/model'
import { subjectsSeen } from '@toolplane/store/queries/decisions'
import { difference, uniq } from 'es-toolkit'
import type { Context } from '../context.ts'
import { agentFinding } from '../rollout/grant-status.ts'
import { askLog, uncheckedNote } from './ask-log.ts'

/** The subjects that these changes add, and that the decision log would hold had they ever called. */
export function addedSubjects({ objects }: World, changes: Change[]): string[] {
  const added = changes
    .filter(({ kind }) => traitsOf(kind).gives !== 'role')
    .flatMap(({ before, after }) => difference(subjectsOf(after), subjectsOf(before)))
  const isGranted = (group: string) =>
    [...identitiesOf(objects, group)].some((holder) =>
      grantKinds.some((kind) => objects.naming(kind, holder).size > 0),
    )
  // A group enters the log only once a grant names it, or its team.
  return uniq(added).filter((subject) =>
    isGroup(subject) ? isGranted(subject) : isCaller(subject) || subject.startsWith('agent:'),
  )
}

export async function unseenSubjects(
  context: Context,
  subjects: string[],
  canWait: boolean,
): Promise<Note[]> {
  if (subjects.length === 0) return []
  const seen = await askLog(
    context,
    () => subjectsSeen(context.database.db, subjects),
    canWait ? 'plan' : 'write',
  )
  if (!seen) return [uncheckedNote]
  const unseen = subjects.filter((subject) => !seen.has(subject))
  const message = `no decision in the log names ${someOf(unseen)}; check ${unseen.length > 1 ? 'their' : 'its'} spelling`
  return unseen.length > 0 ? [{ code: 'unseen-subject', message }] : []
}

/** A subject of an issuer that nothing trusts matches no one, so a Block of it stops no one. */
export function unknownIssuers({ settings }: Context, world: World, changes: Change[]): Note[] {
  const added = changes.flatMap(({ before, after }) => difference(subjectsOf(after), subjectsOf(before)))
  const named = uniq(added.flatMap((subject) => parseSubject(subject)?.issuer ?? []))
  if (named.length === 0) return []
  const known = [...gatewayIssuers(world), ...settings.TOOLPLANE_API_ISSUERS].map(({ name }) => name)
  return difference(named, known).map((name) => ({
    code: 'unknown-issuer',
    message: `neither a gateway nor the API has an issuer named ${name}, so subjects with @${name} match no one`,
  }))
}

/** The grants that a write states, and those of the routes that it brings to a gateway, as by restoring them. */
function* grantsTakingEffect({ before, after, effect, now, visible }: Trial) {
  for (const { after: grant } of effect.changes) if (isGrant(grant)) yield grant
  for (const route of effect.routes) {
    const [was, is] = [before, after].map((world) => world.route(route)?.served?.gateway.key)
    if (is && is !== was && visible(route)) yield* inForce(after.objects.grantsOfRoute(route), now)
  }
}

/** One note for each agent whose grants bind no one. */
export function* unrecognisedAgents({ rollout }: Context, trial: Trial): Steps<Note[]> {
  const grantsByCause = new MultiMap<string>()
  for (const grant of new Set(grantsTakingEffect(trial))) {
    const finding = agentFinding(trial.after, rollout, grant)
    if (finding?.reason === 'AgentNotRecognised') grantsByCause.add(finding.message, describeRef(grant))
    yield
  }
  return Array.from(grantsByCause.keys(), (cause) => {
    const [first, ...more] = grantsByCause.get(cause)
    return {
      code: 'unrecognised-agent',
      message: `${first}${more.length > 0 ? ` and ${more.length} more` : ''}: ${cause}`,
    }
  })
}
