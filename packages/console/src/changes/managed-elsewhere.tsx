import type { Manifest, Resource } from '@toolplane/client'
import { pick } from 'es-toolkit'
import type { ReactNode } from 'react'
import { stringify } from 'yaml'
import { CodeBlock } from '../ui/copy.tsx'

export function ManifestBlock({ object: { apiVersion, kind, metadata, spec } }: { object: Manifest }) {
  const manifest = {
    apiVersion,
    kind,
    metadata: pick(metadata, ['name', 'namespace', 'labels', 'annotations']),
    spec,
  }
  return <CodeBlock label="Manifest" text={stringify(manifest, { lineWidth: 0, compat: 'yaml-1.1' })} />
}

export const isOurs = ({ metadata }: Resource): boolean => metadata.manager === 'api'

interface Props {
  manager: string
  /** As it should become. Absent: it should be deleted. */
  wanted?: Manifest
  children?: ReactNode
}

export const ManagedElsewhere = ({ manager, wanted, children }: Props) => (
  <>
    <div className="notice warn">
      <strong>Managed by {manager}</strong>
      <p>
        It is read-only here. {wanted ? 'Copy the manifest below to its source.' : 'Delete it at its source.'}
      </p>
    </div>
    {children}
    {wanted && <ManifestBlock object={wanted} />}
  </>
)
