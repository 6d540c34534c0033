import { navigate, useSearch } from 'wouter/use-browser-location'

// The address holds all of a view: its page, its filters, the revision it is as of, and the open panel.

export type PanelName =
  | 'why'
  | 'why-mine'
  | 'tool'
  | 'grant'
  | 'allow'
  | 'revoke'
  | 'narrow'
  | 'block'
  | 'unblock'
  | 'filter'
  | 'approve'
  | 'undo'
  | 'rollback'
  | 'sync'
  | 'route'
  | 'team'
  | 'toolset'
  | 'delete-toolset'

export type Params = Record<string, string | number | undefined>

const panelKey = 'open'

// The router's own hook decodes twice, which would change a name that holds `%`.
const useParams = () => new URLSearchParams(useSearch())

function addressOf(path: string, params: Params): string {
  const given = Object.entries(params).flatMap(([name, value]) =>
    value === undefined || value === '' ? [] : [[name, String(value)]],
  )
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path
}

const currentParams = (): Params => Object.fromEntries(new URLSearchParams(location.search))

/** Changes some parameters of this view. */
export const setParams = (changed: Params, options?: { replace: boolean }): void =>
  navigate(addressOf(location.pathname, { ...currentParams(), ...changed }), options)

export function useParam(name: string): [string, (value: string) => void] {
  return [useParams().get(name) ?? '', (value) => setParams({ [name]: value }, { replace: true })]
}

export const useAsOf = (): string | undefined => useParams().get('asOf') || undefined

/** Addresses of other pages, as of the same revision. */
export function useAddress() {
  const asOf = useAsOf()
  return (path: string, params?: Params) => addressOf(path, { asOf, ...params })
}

export type PanelArguments = Partial<Record<string, string>>

/** This view, with a panel open over it, or with none. */
export function panelAddress(panel?: string, args: Params = {}): string {
  const page = Object.entries(currentParams()).filter(([name]) => !name.startsWith(panelKey))
  const own = Object.entries(args).map(([name, value]) => [`${panelKey}.${name}`, value])
  return addressOf(location.pathname, Object.fromEntries([...page, [panelKey, panel], ...own]))
}

export function usePanel(): { panel: string | null; args: PanelArguments } {
  const params = useParams()
  const own = [...params].filter(([name]) => name.startsWith(`${panelKey}.`))
  const args = Object.fromEntries(own.map(([name, value]) => [name.slice(panelKey.length + 1), value]))
  return { panel: params.get(panelKey), args }
}
