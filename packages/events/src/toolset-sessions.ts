// What the replicas of toolset-server share. No token is ever in it.
import { JetStreamApiCodes } from '@nats-io/jetstream'
import { nanos } from '@nats-io/transport-node'
import { shortHash } from '@toolplane/model'
import { z } from 'zod'
import type { Bus, Channel } from './bus.ts'
import { ensureStream } from './streams.ts'

const sessionSubjects = 'toolplane.toolset.session.'

/** One message for each client and route: the newest. A session that is in use is written again now and then. */
export const memberSessionStream = {
  name: 'TOOLPLANE_TOOLSET_SESSIONS',
  subjects: [`${sessionSubjects}*.*`],
  max_msgs_per_subject: 1,
  max_age: nanos(24 * 3600 * 1000),
  max_bytes: 256 * 1024 ** 2,
} as const

const memberSession = z.object({ serverId: z.string(), session: z.string(), version: z.string() })

/** A client's MCP session with one route of a Toolset. The gateway has sealed its id to the caller. */
export type MemberSession = z.infer<typeof memberSession>

const subjectOf = (client: string, serverId?: string): string =>
  `${sessionSubjects}${shortHash(client)}.${serverId === undefined ? '*' : shortHash(serverId)}`

/** `seq` is for a compare-and-set. */
export async function readMemberSession(
  bus: Bus,
  client: string,
  serverId: string,
): Promise<{ stored?: MemberSession; seq: number }> {
  const { streams } = await bus.manager()
  const read = () =>
    streams.getMessage(memberSessionStream.name, { last_by_subj: subjectOf(client, serverId) })
  const entry = await read().catch(async (error) => {
    if (error.code !== JetStreamApiCodes.StreamNotFound) throw error
    await ensureStream(bus, memberSessionStream)
    return read()
  })
  return { stored: entry ? memberSession.parse(entry.json()) : undefined, seq: entry?.seq ?? 0 }
}

/** Throws if another replica has written since `seq` was read. */
export async function writeMemberSession(
  bus: Bus,
  client: string,
  session: MemberSession,
  seq: number,
): Promise<void> {
  const expect = { lastSubjectSequence: seq }
  await bus.jetstream.publish(subjectOf(client, session.serverId), JSON.stringify(session), { expect })
}

export async function listMemberSessions(bus: Bus, client: string): Promise<MemberSession[]> {
  const { streams } = await bus.manager()
  const found: MemberSession[] = []
  for (const next = { seq: 1, next_by_subj: subjectOf(client) }; ; ) {
    const entry = await streams.getMessage(memberSessionStream.name, next)
    if (!entry) return found
    found.push(memberSession.parse(entry.json()))
    next.seq = entry.seq + 1
  }
}

const mail = z.object({
  address: z.string(),
  id: z.string(),
  index: z.int(),
  last: z.boolean(),
  text: z.string(),
})

/** One part of a text, for whichever replica is waiting at its address. */
export type Mail = z.infer<typeof mail>

export const mailChannel: Channel<Mail> = { subject: 'toolplane.toolset.mail', schema: mail }
