import type { Bus } from '@toolplane/events'
import { definitionReader } from '@toolplane/events/definitions'
import { sealSession } from '@toolplane/gateway-protocol'
import {
  clusterGatewayUrl,
  type ResolvedToolset,
  readToolsetToolName,
  splitKey,
  toolsetHeader,
  World,
} from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import type { Visitor } from '../identity/visitor.ts'
import { savedFile } from '../saved-file.ts'
import type { Settings } from '../settings.ts'
import { type Offer, Offers } from './offers.ts'
import { followObjects } from './replica.ts'
import { type Member, memberOf } from './share.ts'
import { type Listener, Watchers } from './watchers.ts'

export type Directory = Awaited<ReturnType<typeof openDirectory>>

/** The Toolsets, and what each has for whom. It decides no call. */
export async function openDirectory(settings: Settings, bus: Bus, log: Logger, verifiesAgents: boolean) {
  const read = definitionReader(bus)
  let offers = new Offers(new World(), read)
  const toolsets = new Map<string, ResolvedToolset>()
  let spreading: symbol | undefined

  function toolset(key: string): ResolvedToolset | undefined {
    const served = toolsets.get(key) ?? offers.world.toolset(key)?.served
    if (served) toolsets.set(key, served)
    return served
  }

  /** As the Toolset is now, which may be newer than the one given. */
  function offer(seen: ResolvedToolset, visitor: Visitor): Offer | undefined {
    const now = toolset(seen.key)
    return now?.gateway.accessPrint === seen.gateway.accessPrint ? offers.of(now, visitor) : undefined
  }

  const watchers = new Watchers(offer, log)
  const replica = await followObjects({
    bus,
    log,
    verifiesAgents,
    saved: savedFile(settings.TOOLPLANE_TOOLSET_DIR, 'objects.json', log),
    savedKey: savedFile(settings.TOOLPLANE_TOOLSET_DIR, 'sealing-key', log),
    onChange(world, effect, settled) {
      if (effect?.changes.length !== 0) toolsets.clear()
      if (!effect) offers = new Offers(world, read)
      else if (effect.changes.length > 0) offers.note(effect)
      spreading = settled ? undefined : Symbol()
      watchers.note(effect, settled)
    },
  })

  function member({ holds }: ResolvedToolset, serverId: string): Member | undefined {
    const route = offers.world.servedAs(serverId)
    return route && holds(route) ? memberOf(route) : undefined
  }

  return {
    toolset,
    /** Whether or not anyone has a grant on it. */
    member,
    /**
     * Without a lease an offer may be stale. Its shares then say only which members to list through the gateway:
     * their `tools` must not be shown, nor anything that was cached by a digest.
     */
    offer,
    leased: replica.leased,
    /** While the gateway may not yet decide as the offers say, this stands for the syncer's last push. */
    spreading: () => spreading,
    /** False until it has heard from a syncer or found its saved copy. */
    loaded: () => offers.world.objects.version > 0,
    gateway: (key: string) => offers.world.gateway(key).served,
    /** The only address to which a visitor's token is sent. */
    gatewayUrl: ({ gateway: { key } }: ResolvedToolset): string =>
      settings.TOOLPLANE_GATEWAY_URLS[key] ?? clusterGatewayUrl(splitKey(key)),
    /** Sent with each request to a member, so that the decision log names the Toolset. */
    toolsetHeaders({ key }: ResolvedToolset): Record<string, string> {
      const sealingKey = replica.sealingKey()
      return sealingKey ? { [toolsetHeader]: sealSession(sealingKey, key) } : {}
    },

    /** The tool that a listed name stands for. A short form is found only in the catalogs of the offer's members. */
    locate(
      at: ResolvedToolset,
      { shares }: Offer,
      name: string,
    ): { member: Member; tool: string } | undefined {
      const plain = readToolsetToolName(name)
      if (plain) {
        const found = member(at, plain.serverId)
        return found && { member: found, tool: plain.tool }
      }
      for (const { member, toolNamed } of shares) {
        const tool = toolNamed(name)
        if (tool !== undefined) return { member, tool }
      }
      return undefined
    },

    /** Some member on which a grant names the visitor, blocked or not. */
    anyMember({ holds }: ResolvedToolset, { routes }: Offer): Member | undefined {
      for (const key of routes) {
        const route = offers.world.route(key)?.served
        if (route && holds(route)) return memberOf(route)
      }
      return undefined
    },

    /** `offer` is what the visitor is taken to know. Gives the way to stop. */
    watch: (at: ResolvedToolset, visitor: Visitor, known: Offer, listener: Listener): (() => void) =>
      watchers.add(at, visitor, known, listener),

    async stop() {
      await Promise.all([replica.stop(), watchers.stop()])
    },
  }
}
