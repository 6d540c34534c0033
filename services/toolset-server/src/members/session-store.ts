import type { Bus } from '@toolplane/events'
import {
  listMemberSessions,
  type MemberSession,
  readMemberSession,
  writeMemberSession,
} from '@toolplane/events/toolset-sessions'
import type { Link, Member } from './member.ts'

/** What NATS held when it was last asked. */
export interface Reading {
  link?: Link
  seq: number
}

/** Shares members' sessions among replicas. Calls go on without NATS, so nothing here throws. */
export class SessionStore {
  constructor(private readonly bus: Bus) {}

  /** Gives nothing while NATS does not answer. */
  read({ client, serverId }: Member): Promise<Reading | undefined> {
    return readMemberSession(this.bus, client.key, serverId).then(
      ({ stored, seq }) => ({ link: stored, seq }),
      () => undefined,
    )
  }

  /** Gives the session that NATS then holds: another replica's, if that wrote first. */
  async write(member: Member, link: Link, { seq }: Reading): Promise<Link | undefined> {
    const { client, serverId } = member
    const { session, version } = link
    if (!session || !version) return undefined
    try {
      await writeMemberSession(this.bus, client.key, { serverId, session, version }, seq)
      return link
    } catch {
      const now = await this.read(member)
      return now?.seq === seq ? undefined : now?.link
    }
  }

  list(clientKey: string): Promise<MemberSession[]> {
    return listMemberSessions(this.bus, clientKey).catch(() => [])
  }
}
