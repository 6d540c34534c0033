import type { Client, ExplainQuery, OwnExplanation } from '@toolplane/client'
import { keyOf } from '@toolplane/model/schemaless'
import { quote } from 'shlex'
import type { NamespaceFlag } from '../arguments.ts'
import type { AskerFlags, AsOfFlag } from '../audit/flags.ts'
import { Failure } from '../failure.ts'
import { isListedName, locateEndpoint } from '../gateway/endpoint.ts'

/** The answer that takes no role, to the words that `explain` takes after a subject. */
export function explainOwn(
  client: Client,
  text: string,
  tool: string | undefined,
  flags: NamespaceFlag & AskerFlags & AsOfFlag & Pick<ExplainQuery, 'arguments' | 'prompt' | 'resource'>,
): Promise<OwnExplanation> {
  const { agent, group, asOf, prompt, resource } = flags
  if (group || asOf) throw new Failure('--group and --as-of take a subject, and the viewer role', 'denied')
  const named = isListedName(text) && tool === undefined ? undefined : locateEndpoint(text, flags)
  const where = named?.kind === 'ToolRoute' ? { route: keyOf(named), tool } : { name: named ? tool : text }
  return client.me.explain({ ...where, agent, prompt, resource, arguments: flags.arguments })
}

export const askingAdvice = ({ ask }: Pick<OwnExplanation, 'ask'>): string[] =>
  ask ? ['', `You may ask for it: toolplane request ${ask.route} ${quote(ask.tool ?? 'TOOL')} -m REASON`] : []
