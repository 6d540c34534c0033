import type { Client, Identity } from '@toolplane/client'
import type { Role } from '@toolplane/model/schemaless'
import { roleCovers } from '@toolplane/model/schemaless'
import { createContext, useContext } from 'react'
import { useAsOf } from '../data/address.ts'

export interface Session {
  client: Client
  identity: Identity
  signOut(): void
  /** Has the identity provider ask for credentials anew. Absent when there is none. */
  signInAgain?(): Promise<void>
  /** Shows the API when this sign-in took place, and that it was here. */
  idToken?(): Promise<string | undefined>
}

export const SessionContext = createContext<Session | undefined>(undefined)

export const useSession = () => useContext(SessionContext) as Session

/** It only decides what to offer: the API judges every request. No namespace means cluster-wide. */
export function useCan() {
  const { clusterRole, namespaces } = useSession().identity
  return (role: Role, namespace?: string) =>
    roleCovers(clusterRole, role) ||
    namespaces.some((held) => held.namespace === namespace && roleCovers(held.role, role))
}

/** The past cannot be changed. */
export function useMayChange(namespace?: string): boolean {
  const can = useCan()
  return useAsOf() === undefined && can(namespace ? 'editor' : 'admin', namespace)
}
