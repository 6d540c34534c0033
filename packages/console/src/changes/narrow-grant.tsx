import { ApiError, type Client, type UnusedGrant, type UnusedQuery } from '@toolplane/client'
import { keyOf } from '@toolplane/model/schemaless'
import { difference, isEqual } from 'es-toolkit'
import { useState } from 'react'
import type { PanelArguments } from '../data/address.ts'
import { limit } from '../data/queries.ts'
import { PanelLink } from '../ui/links.tsx'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Names } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow, type Write } from './change-flow.tsx'
import { ManagedElsewhere, ManifestBlock } from './managed-elsewhere.tsx'

type Examine = (client: Client, how?: UnusedQuery) => Promise<UnusedGrant | undefined>

const Kept = ({ kept }: UnusedGrant) =>
  kept && (
    <div className="notice warn">
      <strong>These unused tools stay</strong>
      <Names names={kept.tools} most={20} />
      <p>They cannot be cut: {kept.because}.</p>
    </div>
  )

/** An unused grant ends at the moment of the report, so that moment is left out. */
const cutOf = (grant?: UnusedGrant) =>
  grant && [grant.used, { ...grant.narrower?.spec, expiresAt: undefined }]

async function isUnchanged(client: Client, { kind, namespace, name, narrower }: UnusedGrant) {
  return (await client.get(kind, name, { namespace })).metadata.revision === narrower?.metadata.revision
}

/** Calls make no revision, so the log is read again for the plan, and once more just before the write. */
function narrowing(examine: Examine, onPlan: (grant: UnusedGrant) => void): Write {
  let planned: UnusedGrant | undefined
  return async (client, options) => {
    const found = await examine(client)
    if (options.dryRun) planned = found
    if (!planned?.narrower)
      throw new Error('there is nothing left to cut: the grant was used or changed meanwhile')
    if (options.dryRun) onPlan(planned)
    // The API answers for a grant that has changed, which may be by this very write.
    else if (!isEqual(cutOf(found), cutOf(planned)) && (await isUnchanged(client, planned))) {
      const detail = 'some of what it would cut has been used since'
      throw new ApiError({
        type: 'urn:toolplane:problem:changed-since-read',
        title: 'Conflict',
        status: 409,
        detail,
      })
    }
    return client.apply(planned.narrower, options)
  }
}

/** The old grant allows calls until the new one is enforced, so it is judged one last time. */
function UsedMeanwhile({ cut, revision, examine }: { cut: UnusedGrant; revision: number; examine: Examine }) {
  const query = useAsOpened(async (client) => (await examine(client, { asOf: `${revision - 1}` })) ?? null)
  const unusedIn = (grant: UnusedGrant | null) =>
    grant ? [...grant.unusedSubjects, ...grant.unusedTools] : []
  return (
    <Loaded query={query}>
      {(found) =>
        isEqual(cutOf(found ?? undefined), cutOf(cut)) ? (
          <p className="muted">The log shows no use of what was cut.</p>
        ) : (
          <div className="notice warn stack tight" role="alert">
            <strong>Some of what was cut was used while you applied this</strong>
            <Names names={difference(unusedIn(cut), unusedIn(found))} most={20} />
            <PanelLink panel="undo" args={{ revision }}>
              Undo
            </PanelLink>
          </div>
        )
      }
    </Loaded>
  )
}

function Form({ opened, examine }: { opened: UnusedGrant; examine: Examine }) {
  const [grant, setGrant] = useState(opened)
  const { namespace = '', name, narrower, unusedSubjects, unusedTools, kept, used } = grant
  const cut = difference(unusedTools, kept?.tools ?? [])
  return (
    <ChangeFlow
      prepare={() => narrowing(examine, setGrant)}
      remains={<Kept {...grant} />}
      onceEnforced={(revision) => <UsedMeanwhile cut={grant} revision={revision} examine={examine} />}
    >
      <Facts
        facts={{
          Grant: keyOf({ namespace, name }),
          'Subjects to cut': unusedSubjects.length > 0 && <Names names={unusedSubjects} most={20} />,
          'Tools to cut': cut.length > 0 && <Names names={cut} most={20} />,
          Change: !used && 'It ends now, since none of it was used',
        }}
      />
      <Kept {...grant} />
      {narrower && <ManifestBlock object={narrower} />}
    </ChangeFlow>
  )
}

export function NarrowGrant({ name, route, agent, since }: PanelArguments) {
  const span: UnusedQuery = since ? { since } : { soFar: true }
  const examine: Examine = async (client, how) => {
    const { items } = await client.unused({ ...span, route, agent, catchUp: true, limit, ...how })
    return items.find((one) => one.name === name)
  }
  return (
    <Loaded query={useAsOpened(async (client) => (await examine(client, { catchUp: false })) ?? null)}>
      {(grant) => {
        if (grant?.narrower && grant.manager === 'api') return <Form opened={grant} examine={examine} />
        return (
          <>
            {grant?.narrower ? (
              <ManagedElsewhere manager={grant.manager} wanted={grant.narrower} />
            ) : (
              <Empty title="There is nothing to cut from this grant" />
            )}
            {grant && <Kept {...grant} />}
          </>
        )
      }}
    </Loaded>
  )
}
