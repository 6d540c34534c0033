import type { ComponentProps } from 'react'
import { Link } from 'wouter'
import { type PanelName, type Params, panelAddress, useAddress } from '../data/address.ts'
import { Wrappable } from './text.tsx'

type Anchor = Pick<ComponentProps<'a'>, 'className' | 'children' | 'aria-label' | 'aria-current' | 'onClick'>

export function PageLink({ to, params, ...rest }: Anchor & { to: string; params?: Params }) {
  return <Link href={useAddress()(to, params)} {...rest} />
}

export const RouteLink = ({ route }: { route: string }) => (
  <PageLink to={`/routes/${route}`}>
    <Wrappable>{route}</Wrappable>
  </PageLink>
)

export const ToolsetLink = ({ toolset }: { toolset: string }) => (
  <PageLink to={`/toolsets/${toolset}`}>
    <Wrappable>{toolset}</Wrappable>
  </PageLink>
)

export function PanelLink({ panel, args, ...rest }: Anchor & { panel: PanelName; args?: Params }) {
  // The address below is made from the present one, and must follow it.
  useAddress()
  return <Link href={panelAddress(panel, args)} {...rest} />
}
