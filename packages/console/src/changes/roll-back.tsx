import { isKind, keyOf } from '@toolplane/model/schemaless'
import { compact, differenceBy, uniq } from 'es-toolkit'
import { useRoute } from 'wouter'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { idOfObject, ObjectChanges } from '../history/object-changes.tsx'
import { useCan, useSession } from '../session/session.ts'
import { Field, Options } from '../ui/field.tsx'
import { PanelLink } from '../ui/links.tsx'
import { Loaded } from '../ui/states.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow, type Write } from './change-flow.tsx'
import type { Outcome } from './plan.tsx'
import { RemainingAccess } from './remaining-access.tsx'

/** What this person may roll back, narrowest first. A route's page offers that route. */
function useScopes(namespace?: string) {
  const can = useCan()
  const held = useSession().identity.namespaces.map((one) => one.namespace)
  const [, page] = useRoute('/routes/:namespace/:name/:tab?')
  const route = page && can('editor', page.namespace) ? keyOf(page) : undefined
  const namespaces = uniq(compact([page?.namespace, namespace, ...held])).filter((one) => can('editor', one))
  const scopes = new Map<string, { route?: string; namespace?: string }>()
  if (route) scopes.set(`Route ${route}, with its grants`, { route })
  for (const one of namespaces) scopes.set(`Namespace ${one}`, { namespace: one })
  if (can('editor')) scopes.set('Everything', {})
  const labels = [...scopes.keys()]
  return { scopes, labels, usual: (!route && can('editor') ? labels.at(-1) : labels[0]) ?? '' }
}

/** What a rollback to before a revision does not take back of that revision. */
function Untouched({ revision, plan }: { revision: number; plan: Outcome }) {
  return (
    <Loaded query={useAsOpened((client) => client.revision(revision))}>
      {({ changes }) => {
        const untouched = differenceBy(changes, plan.changes, idOfObject).filter(({ kind }) => isKind(kind))
        return (
          untouched.length > 0 && (
            <section className="notice warn stack tight" aria-label="Not taken back">
              <strong>This rollback does not take back all of revision {revision}</strong>
              <ObjectChanges changes={untouched} first={5} />
              <PanelLink panel="undo" args={{ revision }}>
                Undo revision {revision}
              </PanelLink>
            </section>
          )
        )
      }}
    </Loaded>
  )
}

/** It starts from a revision to return `to`, or from one to go back `before`. */
export function RollBack({ before, to = before ? `${Number(before) - 1}` : '', namespace }: PanelArguments) {
  const { scopes, labels, usual } = useScopes(namespace)
  const [revision, setRevision] = useDraft('revision', to)
  const [chosen, setChosen] = useDraft('scope', usual)
  const scope = scopes.get(chosen)
  const write: Write = async (client, options) => {
    if (!scope) throw new Error('choose a scope that you may edit')
    return client.rollback({ toRevision: Number(revision), ...scope }, options)
  }
  const leaves = (plan: Outcome) => (
    <>
      {before && Number(revision) < Number(before) && <Untouched revision={Number(before)} plan={plan} />}
      <RemainingAccess plan={plan} />
    </>
  )
  return (
    <ChangeFlow prepare={() => write} leaves={leaves}>
      <p className="muted">
        It takes back every later change in its scope, as a new revision. Blocks and other managers' objects
        stay as they are{chosen !== 'Everything' && ', and so do Teams and all else outside the scope'}. To
        take back one revision whole, use Undo in the history.
      </p>
      <Field label="To revision">
        <input
          type="number"
          min={0}
          required
          value={revision}
          onChange={({ target }) => setRevision(target.value)}
        />
      </Field>
      <Field label="Scope">
        <select value={chosen} onChange={({ target }) => setChosen(target.value)}>
          <Options labels={Object.fromEntries(labels.map((label) => [label, label]))} />
        </select>
      </Field>
    </ChangeFlow>
  )
}
