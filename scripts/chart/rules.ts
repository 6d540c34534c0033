import { idNameForm, providers } from '@toolplane/importers'
import { readableForm } from '@toolplane/manifests'
import { clusterLocalHosts, providerTokenHeader, servicesIn } from '@toolplane/model'
import { namespaceName } from '@toolplane/model/fields'
import { bridgeTimeoutSeconds } from '@toolplane/proxy-config'
import { z } from 'zod'

// A template has no URL parser, so it takes only URLs that the parser would leave as they are, but for their host's case.
const byte = '(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])'
const address = `(?:${byte}\\.){3}${byte}`
const hostName = '(?:[A-Za-z0-9_-]+\\.)*[0-9]*[A-Za-z_-][A-Za-z0-9_-]*\\.?'
const plain = 'A-Za-z0-9._~!$&()*+,;=:@%/-'

const { pattern, maxLength } = z.toJSONSchema(namespaceName)

/** The model's constants, for the templates that make manifests and inputs of the values. */
export const rules = {
  url: {
    parts: `^(?P<scheme>https?)://(?P<host>${address}|${hostName})(?::(?P<port>[1-9][0-9]*))?(?:/(?P<path>['${plain}]*))?(?P<query>\\?[?${plain}]+)?$`,
    groups: { scheme: '$scheme', host: '$host', port: '$port', path: '/$path$query' },
    dotSegment: '^[^?]*/(?i:\\.|%2e){1,2}(/|\\?|$)',
    hexAddress: '^https?://([^/?]*\\.)?(?i:0x[0-9a-f]*)\\.?([:/?]|$)',
    address: `^${address}$`,
    sse: '^[^?]*/sse(\\?|$)',
  },
  // Go matches these in linear time. JavaScript would backtrack, so the services match globs with an automaton.
  wildcards: { '*': '.*', '?': '.' },
  clusterLocalHosts,
  servicesIn: servicesIn('%s'),
  routeName: { label: pattern, maxLength, ...idNameForm, ...readableForm },
  providerTokenHeader,
  providers,
  bridgeTimeoutSeconds,
}
