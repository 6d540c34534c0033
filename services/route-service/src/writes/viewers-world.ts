import type { Note } from '@toolplane/api'
import { idOf, inForce } from '@toolplane/audit'
import { type Change, refOf, routeKeyOf, type Stored, someOf, subjectsOf, World } from '@toolplane/model'
import type { Rights } from '../http/rights.ts'

/**
 * The world to try a plan on. A grant shows its teams' members and its agents' users to the route's viewers, so one
 * who cannot store a grant must not see those by planning it. Such a team stands for itself, whether or not it exists.
 */
export function viewersWorld(
  rights: Rights,
  world: World,
  changes: Change[],
  now: number,
): { world: World; notes: Note[] } {
  if (rights.can('viewer') || changes.every(({ namespace }) => rights.can('editor', namespace)))
    return { world, notes: [] }
  const { objects } = world
  const isReadable = ({ namespace }: Stored) => rights.can('viewer', namespace)
  const isShown = (holder: string) =>
    inForce(objects.naming('ToolGrant', holder), now).some(
      (grant) => isReadable(grant) && world.route(routeKeyOf(grant) ?? '')?.served,
    )
  const hiddenTeams = (among: (Stored | undefined)[]) =>
    [...new Set(among.flatMap(subjectsOf))].filter((one) => idOf('team', one) !== undefined && !isShown(one))

  const changed = changes.flatMap(({ before, after }) => [before, after])
  const readable = (['ToolGrant', 'RequestPolicy', 'RoleGrant'] as const).flatMap((kind): Stored[] =>
    objects.all(kind).filter(isReadable),
  )
  const standIns = hiddenTeams([...changed, ...readable]).map((team) => {
    const ref = { kind: 'Team', namespace: '', name: idOf('team', team) ?? '' } as const
    return { ...ref, after: { ...ref, spec: { members: [team] } } as Stored }
  })
  const fork = new World(world)
  fork.apply(world.revision, [...standIns, ...objects.all('AgentGrant').map(refOf)])

  const agents = new Set(changed.flatMap(subjectsOf).filter((one) => idOf('agent', one) !== undefined))
  const unread = someOf([...hiddenTeams(changed), ...agents])
  const message = `this plan does not say who is in or acts through ${unread}; that takes the viewer role across the cluster`
  return { world: fork, notes: unread ? [{ code: 'unread-members', message }] : [] }
}
