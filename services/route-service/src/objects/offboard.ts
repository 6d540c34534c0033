import { type Note, type OffboardResult, offboardRequest, offboardResult, planQuery } from '@toolplane/api'
import { expand } from '@toolplane/audit'
import { checkDocuments } from '@toolplane/manifests'
import { buildManifest, readableName } from '@toolplane/manifests/build-manifest'
import {
  type Declared,
  describeRef,
  type Edit,
  identitiesOf,
  type Kind,
  kindNames,
  refOf,
  requestsBy,
  type Stored,
  shortHash,
  stateOf,
  subjectListsOf,
  traitsOf,
  unlinkChanges,
  unlinkedRoutes,
  type World,
} from '@toolplane/model'
import { partition, pick, uniq } from 'es-toolkit'
import type { Context } from '../context.ts'
import { type Api, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { asRequestManager, closing } from '../requests/changes.ts'
import { write } from '../writes/pipeline.ts'

const naming = ({ objects }: World, subject: string): Stored<Kind>[] =>
  kindNames.flatMap((kind) => (traitsOf(kind).restricts ? [] : [...objects.naming(kind, subject)]))

/** An object goes with the last of its subjects, but a team may be empty. */
function without(subject: string, object: Stored): Edit {
  const ref = refOf(object)
  const lists = subjectListsOf(object)
    .filter(([, subjects]) => subjects.includes(subject))
    .map(([field, subjects]) => [field, subjects.filter((one) => one !== subject)] as const)
  if (!traitsOf(object.kind).defines && lists.some(([, left]) => left.length === 0)) return { ref }
  const spec = { ...object.spec, ...Object.fromEntries(lists) }
  return { ref, object: { ...ref, ...pick(object, ['labels', 'annotations']), spec } as Declared }
}

/** The policies that stay, though the subject is the only approver in the teams that they name. */
function leftWithoutApprovers(world: World, subject: string): Stored<Kind>[] {
  const policies = [...identitiesOf(world.objects, subject)]
    .filter((identity) => identity !== subject)
    .flatMap((identity) => [...world.objects.naming('RequestPolicy', identity)])
  return uniq(policies).filter(({ spec }) => {
    const approvers = spec?.approvers?.flatMap((holder) => expand(world, holder)) ?? []
    return approvers.length > 0 && approvers.every((one) => one === subject)
  })
}

export function offboardEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'offboard',
    summary: 'Block someone and take away all that they have, in one revision',
    querystring: planQuery.omit({ takeOver: true }),
    body: offboardRequest,
    response: { 200: offboardResult, ...problems },
  }
  api.post('/v1/offboard', { schema }, async ({ principal, query, body: { subject } }) => {
    if (subject === principal.actor)
      throw new ApiProblem(
        409,
        'own-role',
        'you could not undo this; have another administrator offboard you',
      )
    const name = readableName(['offboarded', subject], shortHash(subject).slice(0, 12))
    // A second run, to catch what was given since, keeps the reason of the first.
    const earlier = (await context.follower.catchUp()).objects.get('Block', name)?.spec?.reason
    const block = buildManifest(
      'Block',
      { name },
      { subjects: [subject], reason: query.reason ?? earlier ?? 'offboarded' },
    )
    const documents = [{ value: block }]
    const { manifests } = checkDocuments(documents)
    const found: Pick<OffboardResult, 'cancelled' | 'unlinked' | 'heldElsewhere'> = {
      cancelled: [],
      unlinked: [],
      heldElsewhere: [],
    }
    let unjudged: Stored<Kind>[] = []
    const reason = [`offboard ${subject}`, query.reason].filter(Boolean).join(': ')
    const result = await write(
      context,
      { principal, query: { ...query, reason } },
      {
        role: ['admin', ''],
        stated: manifests.map((checked) => ({ ref: checked.object, ...checked })),
        typed: { documents, manifests },
        edits(world, stated) {
          const [ours, others] = partition(naming(world, subject), ({ manager }) =>
            [principal.manager, 'request'].includes(manager),
          )
          found.heldElsewhere = others.map(({ kind, namespace, name, manager }) => ({
            kind,
            namespace: namespace || undefined,
            name,
            manager,
          }))
          unjudged = leftWithoutApprovers(world, subject)
          return [...stated, ...ours.map((object) => without(subject, object))]
        },
        ownChanges(world, now) {
          const open = requestsBy(world.objects, subject).filter(
            (one) => stateOf(one, now.getTime()) === 'pending',
          )
          const how = { by: principal.actor, comment: 'offboarded', now }
          const cancelling = open.map((request) => closing(request, 'cancelled', how))
          return [...asRequestManager(world, cancelling, now), ...unlinkChanges(world, subject)]
        },
        report(changes) {
          found.cancelled = changes.flatMap(({ kind, name }) => (kind === 'AccessRequest' ? name : []))
          found.unlinked = unlinkedRoutes(changes)
        },
      },
    )
    const left = found.heldElsewhere.map(
      ({ namespace = '', ...one }) =>
        `${describeRef({ namespace, ...one })} still names ${subject}; remove that in ${one.manager}`,
    )
    left.push(...unjudged.map((policy) => `${describeRef(policy)} is left with no one who can approve`))
    if (context.settings.TOOLPLANE_ADMINS.includes(subject))
      left.unshift(`TOOLPLANE_ADMINS names ${subject}, who can lift this Block until you remove them there`)
    const notes = left.map((message): Note => ({ code: 'left-alone', message }))
    return { ...result, ...found, warnings: [...notes, ...result.warnings] }
  })
}
