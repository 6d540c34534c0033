import {
  linksField,
  listenMethod,
  newBodyField,
  sessionHeader,
  sessionKeyField,
} from '@toolplane/gateway-protocol'
import { gatewayToolsetPath, relayHeader, toolsetsPath } from '@toolplane/model'

/** Where RFC 9728 puts a resource's metadata: this, then the resource's own path. */
export const resourceMetadataPath = '/.well-known/oauth-protected-resource'

/** A 401's WWW-Authenticate where there is no public URL. RFC 6750 wants one parameter at least. */
export const plainChallenge = 'Bearer realm="toolplane"'

/** The name under which the proxy routes a request to the stream relay. */
export const relayHost = 'stream-relay.invalid'

/** The Proxy-Status (RFC 9209) of an upstream's redirect. The proxy cannot give only those answers a body. */
export const redirectNotice =
  'toolplane; error=http_protocol_error; details="The upstream redirects. Give the route its final URL."'

const redirected = 'response.code >= 300 && response.code < 400'
// A pseudo-header whose expression gives null is left as it is. Python's clients warn of a 202 to DELETE.
const status = `${redirected} ? 502 : request.method == "DELETE" && response.code == 202 ? 204 : null`
const newSession = `response.headers["${sessionHeader}"]`
const sessionKey = `extauthz.${sessionKeyField}`
const opensStream = `request.method == "GET" ? "${sessionHeader}" in request.headers : default(request.headers["mcp-method"], "") == "${listenMethod}"`
// toolset-server ends its own streams.
const toToolset = `request.path in ["${gatewayToolsetPath}", "${gatewayToolsetPath}/"] || request.path.startsWith("${toolsetsPath}/")`

const challenge = (more: string) =>
  `response.code == 401 ? "Bearer resource_metadata=\\"" + metadata.publicUrl + "${resourceMetadataPath}" + request.path${more} + "\\"" : null`
const resourceMetadata = (more: string) =>
  `toJson({"resource": metadata.publicUrl + request.path.stripPrefix("${resourceMetadataPath}"), "authorization_servers": [metadata.issuer], "bearer_methods_supported": ["header"]${more}})`

/** The only CEL in the file, but for the string literals that it reads as `metadata`. */
export const expressions = {
  claims: 'jwt',
  // Every accepted token has an issuer.
  caller: '{"anonymous": default(jwt.iss, "") == ""}',
  callersToken: 'jwt.rawToken.unredacted()',
  authz: 'extauthz',
  links: `default(extauthz.${linksField}, "")`,
  hasNewBody: `has(extauthz.${newBodyField})`,
  newBody: `extauthz.${newBodyField}`,
  // A header whose expression fails or gives null is removed.
  movedBearer:
    'request.headers[metadata.bearerFrom] == "" ? null : "Bearer " + request.headers[metadata.bearerFrom]',
  // As sealSession does. Only a 200 is the proxy's own answer: a failure carries the upstream's headers.
  // With no key this is the relay's answer, whose id is sealed already.
  sealedSession: `response.code != 200 ? null : default(${sessionKey}, "") == "" ? ${newSession} : ${newSession} + "." + sha256.encode(${sessionKey} + ${newSession}).substring(0, 32)`,
  status,
  // The proxy keeps a session whose SSE stream has ended, and answers 500 in it. Its cause is only in the body, which
  // an expression cannot read without holding back every stream.
  sseStatus: `response.code == 500 && "${sessionHeader}" in request.headers ? 404 : ${status}`,
  // The status may have been set already.
  proxyStatus: `"location" in response.headers && (${redirected} || response.code == 502) ? ${JSON.stringify(redirectNotice)} : response.headers["proxy-status"]`,
  toRelay: `(${opensStream}) && !(${toToolset}) && default(request.headers["${relayHeader}"], "") != metadata.relayToken ? "${relayHost}" : null`,
  challenge: challenge(''),
  scopedChallenge: challenge(' + "\\", scope=\\"" + metadata.scope'),
  plainChallenge: `response.code == 401 ? ${JSON.stringify(plainChallenge)} : null`,
  resourceMetadata: resourceMetadata(''),
  scopedResourceMetadata: resourceMetadata(', "scopes_supported": metadata.scope.split(" ")'),
  jsonType: '"application/json"',
} as const

/** A JSON string is a CEL string too, once it has no lone surrogate. */
export const toLiteral = (text: string): string => JSON.stringify(text.replace(/\p{Cs}/gu, '\ufffd'))

export const fromLiteral = (literal: string): string => JSON.parse(literal)
