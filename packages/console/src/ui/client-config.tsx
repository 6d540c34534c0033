import type { ObjectStatus } from '@toolplane/client'
import { clientFormats } from '@toolplane/client/client-entries'
import { useParam } from '../data/address.ts'
import { useSession } from '../session/session.ts'
import { CodeBlock } from './copy.tsx'
import { SelectParam } from './field.tsx'
import { Section } from './page.tsx'
import { Empty } from './states.tsx'

const formats = new Map(Object.entries(clientFormats))
const labels = Object.fromEntries([...formats.keys()].map((name) => [name, name]))

interface Props {
  name: string
  status: Pick<ObjectStatus, 'url' | 'publicUrl' | 'signIn'>
  about?: string
}

function TokenSource({ signsIn }: { signsIn: boolean }) {
  const hasProvider = !!useSession().signInAgain
  const inDev = (
    <>
      In dev, <code>toolplane dev token user:NAME</code> prints a token, and <code>toolplane connect</code>{' '}
      prints an entry that holds one.
    </>
  )
  return (
    <p className="muted">
      {signsIn
        ? 'The client opens your identity provider to sign in, and gets its token there. '
        : "YOUR_TOKEN is an access token from your identity provider, with the gateway's audience. The console's own token will not do. Give the gateway a publicUrl, and clients sign in by themselves. "}
      {!hasProvider && inDev}
    </p>
  )
}

/** The entry to paste into an MCP client. */
export function ClientConfig({ name, status: { publicUrl, url, signIn }, about }: Props) {
  const format = formats.get(useParam('client')[0]) ?? clientFormats['claude-code']
  // Without a public URL a client cannot find where to sign in.
  const headers = publicUrl ? undefined : { Authorization: 'Bearer YOUR_TOKEN' }
  const address = publicUrl ?? url
  return (
    <Section
      title="Client config"
      about={about}
      actions={<SelectParam name="client" label="Client" labels={labels} />}
    >
      {address ? (
        <CodeBlock label={format.file} text={format.text({ name, url: address, headers, signIn })} />
      ) : (
        <Empty title="It has no URL">It has one while a gateway serves it.</Empty>
      )}
      {address && <TokenSource signsIn={!!publicUrl} />}
    </Section>
  )
}
