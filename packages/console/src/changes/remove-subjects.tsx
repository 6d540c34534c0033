import { keepPreviousData, useQuery } from '@tanstack/react-query'
import type { Manifest, Resource } from '@toolplane/client'
import { isRevocable, withoutSubjects } from '@toolplane/client/manifests'
import { describeRef, type GrantKind, keyOf, splitKey } from '@toolplane/model/schemaless'
import { uniq, uniqBy, xor } from 'es-toolkit'
import { type ReactNode, useState } from 'react'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { resourceKey } from '../data/queries.ts'
import { present } from '../data/query-client.ts'
import { useCan, useSession } from '../session/session.ts'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Name } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { ChangeFlow, type Write } from './change-flow.tsx'
import { type Hold, idOfListing, type Listing, type Place, readHolds, withoutListings } from './holds.ts'
import { ManagedElsewhere } from './managed-elsewhere.tsx'
import { Remaining } from './remaining.tsx'

/** They are read again with each revision, so after the write they are what is really left. */
function useHolds(subjects: string[], place: Place) {
  const { client } = useSession()
  const mayEditTeams = useCan()('admin')
  return useQuery({
    queryKey: [present, 'holds', subjects, place],
    queryFn: () => readHolds(client, subjects, place, mayEditTeams),
    placeholderData: keepPreviousData,
    gcTime: 0,
  })
}

const Choice = ({ checked, toggle, children }: { checked: boolean; toggle(): void; children: ReactNode }) => (
  <label className="row">
    <input type="checkbox" checked={checked} onChange={toggle} />
    <span>{children}</span>
  </label>
)

function removing(listings: Listing[]): Write {
  let documents: object | undefined
  return async (client, options) => {
    if (listings.length === 0) throw new Error('choose whom to take out, and of what')
    if (options.dryRun || !documents) documents = await withoutListings(client, listings)
    return client.apply(documents, options)
  }
}

interface Props {
  subjects: string[]
  place: Place
  /** What goes in any case. With none, the subjects' own grants or Blocks are chosen at first. */
  given?: Listing[]
  children: ReactNode
}

/** Takes subjects out of some objects, and offers each other one that does the same for them. */
function Removal({ subjects, place, given, children }: Props) {
  const query = useHolds(subjects, place)
  const [toggled, setToggled] = useDraft<string[]>('toggled', [])
  const [planned, setPlanned] = useState<Listing[]>([])
  const isChosen = (listing: Listing) =>
    toggled.includes(idOfListing(listing)) !==
    (!given && listing.kind !== 'Team' && subjects.includes(listing.subject))
  const outside = (listings: Listing[], holds: Hold[] = []) => {
    const ids = new Set(listings.map(idOfListing))
    return holds.filter(
      ({ subject, listing }) => subjects.includes(subject) && !(listing && ids.has(idOfListing(listing))),
    )
  }
  const others = outside(given ?? [], query.data)
  const offered = uniqBy(
    others.flatMap(({ listing }) => listing ?? []),
    idOfListing,
  )
  function prepare() {
    const listings = [...(given ?? []), ...offered.filter(isChosen)]
    setPlanned(listings)
    return removing(listings)
  }
  const current = { ...query, data: query.isPlaceholderData ? undefined : query.data }
  const remains = (
    <Loaded query={current}>
      {(holds) => <Remaining holds={outside(planned, holds)} place={place} offer />}
    </Loaded>
  )
  return (
    <ChangeFlow prepare={prepare} leaves={() => remains}>
      {children}
      {offered.length > 0 && (
        <fieldset className="stack tight">
          <legend>{given ? 'Also take' : 'Take'}</legend>
          {offered.map((listing) => (
            <Choice
              key={idOfListing(listing)}
              checked={isChosen(listing)}
              toggle={() => setToggled(xor(toggled, [idOfListing(listing)]))}
            >
              <Name>{listing.subject}</Name> out of {describeRef(listing)}
              {listing.kind === 'Team' && ', and so out of all that it is granted'}
            </Choice>
          ))}
        </fieldset>
      )}
      <Loaded query={current}>
        {() =>
          !given && others.length === 0 ? (
            <Empty title="There is nothing left to take away" />
          ) : (
            <Remaining holds={outside(offered.filter(isChosen), others)} place={place} />
          )
        }
      </Loaded>
    </ChangeFlow>
  )
}

function placeOf({ metadata: { namespace = '' }, spec }: Resource<GrantKind | 'Block'>): Place {
  if (spec && 'route' in spec) return { route: keyOf({ namespace, name: spec.route }) }
  return spec && 'agent' in spec ? { agent: spec.agent } : {}
}

function FromObject({ object }: { object: Resource<GrantKind | 'Block'> }) {
  const { kind, metadata } = object
  const subjects = uniq(object.spec?.subjects ?? [])
  const [removed, setRemoved] = useDraft('removed', subjects.length === 1 ? subjects : [])
  const choice = (
    <>
      <Facts facts={{ [kind]: resourceKey(object) }} />
      <fieldset className="stack tight">
        <legend>Take out</legend>
        {subjects.map((subject) => (
          <Choice
            key={subject}
            checked={removed.includes(subject)}
            toggle={() => setRemoved(xor(removed, [subject]))}
          >
            <Name>{subject}</Name>
          </Choice>
        ))}
      </fieldset>
    </>
  )
  if (!isRevocable(object)) {
    const edit = withoutSubjects(removed, object)
    return (
      <ManagedElsewhere manager={metadata.manager} wanted={'delete' in edit ? undefined : (edit as Manifest)}>
        {choice}
      </ManagedElsewhere>
    )
  }
  const { namespace = '', name } = metadata
  return (
    <Removal
      subjects={removed}
      place={placeOf(object)}
      given={removed.map((subject) => ({ kind, namespace, name, subject }))}
    >
      {choice}
    </Removal>
  )
}

function OpenedObject({ grant, agentGrant, block = '' }: PanelArguments) {
  const { namespace, name } = splitKey(grant ?? agentGrant ?? block)
  const kind = grant ? 'ToolGrant' : agentGrant ? 'AgentGrant' : 'Block'
  const query = useAsOpened((client) => client.get(kind, name, { namespace }))
  return <Loaded query={query}>{(object) => <FromObject object={object} />}</Loaded>
}

/** It starts from a grant or a Block, or else from a subject. */
export function RemoveSubjects({ subject, route, tool, agent, ...object }: PanelArguments) {
  if (!subject) return <OpenedObject {...object} />
  return (
    <Removal subjects={[subject]} place={{ route, tool, agent }}>
      <Facts
        facts={{
          Subject: <Name>{subject}</Name>,
          Route: route,
          Tool: tool && <Name>{tool}</Name>,
          Agent: agent,
        }}
      />
      {tool && <p className="muted">They lose all that the chosen grants give. The plan lists it.</p>}
    </Removal>
  )
}
