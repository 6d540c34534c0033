import { range } from 'es-toolkit'
import type { Section } from './section.ts'
import { changeFloor, reloadFloor } from './support/floors.ts'
import { settle } from './support/load-workload.ts'
import { median, p99Note, timed } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const rounds = 200
const routeRounds = 9

/** From a write to its answer, with `wait=enforced`. */
export const changes: Section = {
  name: 'changes',
  async run({ installation, workload, report }) {
    const running = await installation()
    const { client, enforce, upstream } = running
    const wait = { wait: 'enforced' } as const
    const routes = workload.manifests(upstream.url).routes
    const routeAt = (index: number) => routes[(index * 7919) % routes.length] as (typeof routes)[number]
    const grantOn = (index: number, name: string) => {
      const { namespace, name: route } = routeAt(index).metadata
      return manifest('ToolGrant', namespace, name, { route, subjects: [`user:newcomer-${index}`] })
    }
    const remove = ({ kind, metadata }: ReturnType<typeof manifest>) =>
      client.delete(kind, metadata.name, { ...wait, namespace: metadata.namespace })

    const samples = {
      Grant: [] as number[],
      Revocation: [] as number[],
      Block: [] as number[],
      'Tighter filter': [] as number[],
    }
    for (const index of range(rounds)) {
      const [grant, route] = [grantOn(index, 'timed'), routeAt(index)]
      const block = manifest('Block', undefined, 'timed', { subjects: [`user:user-${index}`] })
      samples.Grant.push(await timed(() => enforce([grant])))
      samples.Revocation.push(await timed(() => remove(grant)))
      samples.Block.push(await timed(() => enforce([block])))
      await remove(block)
      samples['Tighter filter'].push(
        await timed(() =>
          enforce([{ ...route, spec: { ...route.spec, toolFilter: { deny: ['delete_*', 'put_*'] } } }]),
        ),
      )
      await enforce([route])
    }
    const against = { name: 'its commits and round trips', value: await changeFloor(running) }
    for (const [what, times] of Object.entries(samples)) {
      report({
        work: `${what}, to enforced`,
        unit: 'ms',
        value: median(times),
        against,
        note: p99Note(times),
      })
    }

    const added: number[] = []
    for (const index of range(routeRounds)) {
      const route = manifest('ToolRoute', 'timed', `new-${index}`, {
        upstream: { external: { url: `${upstream.url}/tools/20` } },
      })
      added.push(await timed(() => enforce([route])))
      await remove(route)
    }
    const reload = { name: "the proxy's own reload", value: await reloadFloor(running, routeRounds) }
    report({ work: 'New route, to serving', unit: 'ms', value: median(added), against: reload })

    const leavers = range(20).map((index) => grantOn(index, `leaver-${index}`))
    await enforce(leavers)
    const subjects = (part: number) => range(1000).map((index) => `user:bulk-${part}-${index}`)
    const bulk = range(20).map((part) => ({
      ...grantOn(part + 100, `bulk-${part}`),
      spec: { route: routeAt(part + 100).metadata.name, subjects: subjects(part) },
    }))
    const { revision } = await client.apply(bulk)
    const during: number[] = []
    for (const leaver of leavers) {
      during.push(await timed(() => remove(leaver)))
      if ((await client.revision(revision)).replicas.every(({ confirmed }) => confirmed)) break
    }
    const note = `slowest ${Math.max(...during).toPrecision(3)} ms of ${during.length}`
    report({ work: 'Revocation while 20,000 tuples load', unit: 'ms', value: median(during), note })
    await settle(running)
    for (const grant of [...bulk, ...leavers.slice(during.length)]) await remove(grant)
  },
}
