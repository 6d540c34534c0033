const KiB = 1024
const MiB = 1024 * KiB

/** Every bound on input. Each is well above real use, and passing one is a refusal that names it. */
export const limits = {
  requestBytes: 32 * MiB,
  documentsPerApply: 50_000,
  /** Subjects and team members, in all its documents. Each is indexed while other writers wait. */
  subjectsPerApply: 200_000,
  /** Scalars, lists and mappings. Tiny ones take far more memory than their bytes suggest. */
  valuesPerApply: 2_000_000,
  /** Of mappings. When few are alike, each takes a few hundred bytes. */
  keysPerApply: 800_000,
  /** A cluster admin's apply may hold all of the above once for each such share of the route service's heap. */
  heapBytesPerApply: 256 * MiB,
  valuesPerObject: 100_000,
  /** The YAML parser holds a few hundred bytes for each, until the document ends. */
  yamlTokensPerDocument: 500_000,
  /** All that the aliases of one body or file stand for. */
  yamlAliasBytes: 8 * MiB,
  yamlDocumentBytes: 4 * MiB,
  /** For one caller, on one replica. Toolplane's own writers are not counted. */
  requestsPerMinute: 30_000,
  /** From one address, without a valid token. */
  anonymousRequestsPerMinute: 1200,
  /** A body up to this size never waits for others, and is not counted among those in progress. */
  smallBodyBytes: 64 * KiB,
  /** On one replica. */
  bodyBytesInProgress: 64 * MiB,
  bodyBytesInProgressPerCaller: 32 * MiB,
  /** For receiving a request. */
  requestSeconds: 60,
  audiencesPerGateway: 32,
  /** Besides the main one, on a gateway or on the API. */
  furtherIssuers: 16,
  keysPerFurtherIssuer: 100,
  /** An identity provider's discovery document, or its keys. */
  issuerAnswerBytes: 1 * MiB,
  /** An object travels whole in one NATS message, and those hold 1 MiB. */
  objectBytes: 512 * KiB,
  /** In one document. */
  yamlAliases: 1000,
  nestingDepth: 32,
  globsPerList: 1000,
  globLength: 1024,
  /** Of the distinct globs in a route's filter and grants. Matching costs this times the length of the names. */
  globCharactersPerRoute: 16_000,
  /** Of the distinct plain names there. */
  nameCharactersPerRoute: 250_000,
  /** Each grant's subjects times its entries, summed. Each pair is a tuple. */
  grantedPairsPerRoute: 100_000,
  /** The grants of one route that have readOnly, arguments, prompts or resources. */
  narrowGrantsPerRoute: 1000,
  /** Those fields of those grants and their tools, as JSON. */
  termCharactersPerRoute: 100_000,
  rulesPerGrant: 32,
  /** A path under a rule, or the URI of a granted resource. */
  pathLength: 4096,
  /** Of one call's ruled arguments and its keys, counted again for each grant that is tried. */
  ruledCharactersPerCall: 65_536,
  /** Of a dotted name. */
  argumentNameBytes: 128,
  argumentDepth: 4,
  /** That a catalog keeps of a tool's schema, outermost first. */
  argumentsPerTool: 256,
  /** That are read to find them. */
  schemaPartsPerTool: 2000,
  /** The names of a catalog's arguments, together. Tools past it are covered by no grant with rules. */
  argumentBytesPerRoute: 64 * KiB,
  /** What a toolset-server remembers of who is offered what. The oldest are worked out again. */
  cachedOffers: 10_000,
  cachedShares: 20_000,
  /** Of the tokens that it has checked, for each gateway. */
  verifiedTokenBytes: 16 * MiB,
  toolNameLength: 1024,
  /** In a catalog. A probe that finds more is refused. Prompts and templates get what room the tools leave. */
  toolsPerRoute: 2000,
  /** The names of those tools, together. */
  toolNameBytesPerRoute: 128 * KiB,
  /** The addresses of those tools' MCP Apps, together. Past it, an app takes a grant of the whole route. */
  appBytesPerRoute: 32 * KiB,
  /** New definitions that a route's catalog takes before someone must refresh it. History keeps each. */
  definitionsPerRoute: 10_000,
  /** In one answer that a bridge trims. Other routes' decisions wait while it does. */
  toolsPerList: 10_000,
  /** The names of those tools, together. */
  nameCharactersPerList: 250_000,
  /** In a list of prompts, resources or templates that a bridge trims. */
  itemsPerContentList: 10_000,
  /** Their names or URIs, together. */
  nameCharactersPerContentList: 1_000_000,
  /** Pairs of one of those tools and a granted entry that covers it. */
  matchesPerList: 100_000,
  /** Those catalogued only from callers' lists. */
  sightedToolsPerRoute: 500,
  /** Tuples that link a route's tools to the granted globs that they match. */
  patternLinksPerRoute: 50_000,
  /** A larger definition is catalogued by name alone, and cannot be approved. */
  toolDefinitionBytes: 200 * KiB,
  /** That a service with no database asks for at once. */
  definitionsPerRequest: 100,
  /** Of those that it keeps. */
  definitionCacheBytes: 32 * MiB,
  /** How often callers' lists may change one tool's definition in the catalog. */
  sightedChangesPerDay: 4,
  /** Of an MCP message. The proxy's parser stops here too. */
  mcpNestingDepth: 128,
  /** In a RoutePolicy, or a GatewayPolicy's default. */
  rateLimitsPerRoute: 16,
  /** Of those, as JSON. */
  rateLimitBytes: 8 * KiB,
  callsPerRateLimit: 1_000_000_000,
  ratePeriodSeconds: 86_400,
  /** Pairs of a rate limit and a caller that a bridge counts. Past this, the namespace with the most loses its idlest. */
  rateCounters: 100_000,
  /** Names in a RoutePolicy's `log.arguments`. */
  loggedArguments: 16,
  loggedNameLength: 64,
  /** Of such an argument in the decision log. A longer one is cut. */
  loggedValueLength: 256,
  subjectsPerGrant: 1000,
  /** Requests for access by one person that wait for an approver. */
  openRequestsPerPerson: 20,
  /** That one person makes in 24 hours. History keeps each. */
  requestsPerPersonAndDay: 100,
  /** Of the names and globs in one request for access. */
  requestedToolCharacters: 4000,
  /** A RequestPolicy's maxDuration. */
  requestedDays: 366,
  /** A request that no one has judged by then lapses. */
  requestLapseHours: 72,
  /** A request that has ended, and its grant, are then only in history. */
  requestKeptDays: 30,
  /** Since a person who breaks the glass signed in. */
  freshSignInSeconds: 300,
  membersPerTeam: 10_000,
  /** Among its members. */
  groupsPerTeam: 100,
  subjectLength: 512,
  groupsPerToken: 1000,
  urlLength: 2048,
  reasonLength: 1024,
  idempotencyKeyLength: 255,
  /** For an apply's `expiresIn`. */
  expiresInDays: 3650,
  pageSize: 1000,
  problemsPerAnswer: 50,
  /** Tools, routes or objects that one warning names. */
  namesPerMessage: 50,
  /** Gains, and losses, that a write lists. */
  accessChangesPerAnswer: 1000,
  /** Pairs of tool and grant or glob that a write compares to find them. */
  accessComparisons: 2_000_000,
  /** Objects whose history a plan reads, to find the changes that it undoes. Of others it names the last change. */
  tracedObjects: 100,
  /** Of each such object. */
  tracedVersions: 20,
  /** Gains for which a plan looks for an earlier revocation. */
  tracedGains: 10_000,
  /** In each namespace, the changes that it reads for them, of grants that have ever named their subjects. */
  tracedGrantChanges: 500,
  /** Of `plan -o markdown`. A GitHub comment holds 65,536 characters. */
  commentBytes: 60_000,
  /** Gaps in the decision log. */
  gapsPerAnswer: 100,
  /** In TOOLPLANE_WEBHOOKS. */
  webhooks: 50,
  /** In one request to a webhook. A larger event goes alone. */
  webhookBatchEvents: 1000,
  webhookBatchBytes: 900 * KiB,
  /** For its answer. */
  webhookSeconds: 30,
  /** The longest wait before another try, unless it sends Retry-After. */
  webhookRetrySeconds: 15,
  /** Different ones of one route, read to find which of its prompts and resources are in use. */
  requestsPerNarrowing: 20_000,
  /** For the log to catch up with the present, before unused access is judged. */
  logCatchUpMs: 5000,
  /** Steps of a count of decisions. */
  countsPerAnswer: 1500,
  /** Decisions that a count reads, with a filter other than a namespace, route or verdict. */
  decisionsCounted: 20_000,
  /** Event streams that are open on one replica of the route service. */
  openStreams: 1000,
  openStreamsPerCaller: 50,
  /** For `wait=enforced`. */
  waitSeconds: 300,
  /** A request to a route. The bridge must see all of a body that the proxy would act on. */
  mcpBodyBytes: 2 * MiB,
  /** The proxy holds each result whole, and a bridge sees it on its way to the client. */
  mcpResultBytes: 64 * MiB,
  /** A JSON-RPC error that comes with a failing status from an upstream that gets a key. A larger one is dropped. */
  relayedFailureBytes: 256 * KiB,
  /** For a stdio server to answer `initialize`. `npx` may have to download it first. */
  stdioStartSeconds: 120,
  /** For it to answer a ping. `wrap --hang-timeout` sets another. */
  stdioHangSeconds: 30,
  /** Requests that it has not yet read. */
  stdioUnreadBytes: 16 * MiB,
  /** Its own requests, while their client has no stream open. */
  stdioHeldRequests: 16,
  /** Processes of `wrap --per-session`. `--max-sessions` sets another. */
  stdioSessions: 16,
  /** In progress on one replica of toolset-server. */
  toolsetRequests: 10_000,
  toolsetRequestsPerCaller: 1000,
  /** Those of them that wait for one route, so that a route that hangs leaves room for the others. */
  toolsetRequestsPerRoute: 2500,
  toolsetRequestsPerCallerAndRoute: 500,
  /** Open there. */
  toolsetStreams: 20_000,
  toolsetStreamsPerCaller: 2500,
  /** Sessions' own streams that it holds open to routes. Past this, a session gets only what comes with its calls. */
  memberStreams: 15_000,
  memberStreamsPerCaller: 500,
  /** Of the large bodies, results and waiting calls that it holds. */
  toolsetBytes: 512 * MiB,
  toolsetBytesPerCaller: 128 * MiB,
  /** Clients whose sessions with routes it follows. Past this it lets go of the idlest, whose next call finds them again. */
  toolsetSessions: 20_000,
  toolsetSessionsPerCaller: 200,
  /** Messages from its other replicas that have arrived in part. */
  toolsetMailsInProgress: 16,
  /** What it sends them for one caller in ten seconds. Later messages are dropped. */
  toolsetMailBytesPerCaller: 32 * MiB,
  /** What a client has not read of its stream. Past this, the stream is ended. */
  streamBacklogBytes: 1 * MiB,
  /** Resources that one `subscriptions/listen` on a Toolset follows. */
  subscriptionsPerStream: 100,
  /** For a route to confirm a Toolset's subscription to a resource. */
  subscribeSeconds: 10,
  /** Of a client's capabilities, which its session's id on a Toolset holds. Past this, extensions are left out. */
  sessionCapabilityBytes: 1 * KiB,
  /** Of a 2026-07-28 client's clientInfo and capabilities, which a Toolset keeps with its sessions. */
  clientDescriptionBytes: 64 * KiB,
  /** For a Toolset to open a session with a route, or to list it as the caller. */
  memberSetUpSeconds: 30,
  /** For a server to say whether it speaks 2026-07-28. */
  discoverSeconds: 3,
  /** How long a Toolset's list waits for its routes when it has no lease. */
  unleasedListSeconds: 3,
  /** How long it waits for the tools of a route with mode exchange or oauth, which are always listed as the caller. */
  ownToolsListSeconds: 3,
  /** If a route's list has been late for two callers within this time, a Toolset does not wait for it. */
  slowRouteSeconds: 300,
  /** Of one route's list, where a Toolset lists it as the caller. Later pages are left out. */
  memberListBytes: 8 * MiB,
  /** Such lists for one caller: being fetched, and waiting their turn. */
  memberListsAtOnce: 32,
  memberListsWaiting: 2000,
  /** Of all such lists that one replica keeps. */
  cachedListBytes: 64 * MiB,
  /** For a client's answer to a server's question, where a Toolset translates between revisions. */
  inputSeconds: 600,
  /** Questions in a row, for one such call. */
  inputRounds: 16,
  /** Calls to older servers that wait for such an answer, on one replica. */
  parkedCalls: 10_000,
  parkedCallsPerCaller: 100,
  /** For `search_tools`. */
  searchQueryLength: 1000,
  searchResults: 50,
  /** Of a tool's description, and of its arguments, that the search reads. */
  searchedCharacters: 4000,
  /** In all the search indexes that one replica keeps. */
  indexedTools: 30_000,
  credentialsPerGateway: 1000,
  /** Asked for with a token for an upstream. */
  scopesPerToken: 64,
  /** For the issuer or the token broker to give a token for an upstream. */
  tokenRequestSeconds: 8,
  /** The longest that a proxy keeps an exchanged token. */
  cachedTokenSeconds: 300,
  /** How long a call through a Toolset waits for a person who has agreed to link their account. */
  linkWaitSeconds: 45,
  /** A credential for an upstream. */
  tokenBytes: 16 * KiB,
  /** For a person to sign in at an upstream's authorization server, when they link an account. */
  linkAttemptSeconds: 900,
  /** For one answer of that server. */
  authorizationServerSeconds: 20,
  authorizationServerBytes: 256 * KiB,
  /** How long a gateway may keep a person's upstream token. */
  brokeredTokenSeconds: 60,
  /** How long an unlinked account's tokens are kept while their server fails to revoke them. */
  revocationSeconds: 86_400,
  inlineCaBytes: 64 * KiB,
  /** A file of certificates or keys, which may be a system's whole bundle. */
  pemBytes: 1 * MiB,
  signInScopes: 10,
  /** Those of a token that `doctor` asks about. */
  claimsBytes: 128 * KiB,
  /** The people whom an answer shows as seen with a group. */
  seenPerGroup: 100,
  /** One that the API passes on to its issuer. */
  tokenRequestBytes: 16 * KiB,
  corsOrigins: 100,
  /** In a GatewayPolicy's callerHeaders, or a RoutePolicy's forwardHeaders. */
  callerHeaders: 100,
  /** For one answer of another gateway's admin endpoint, or of CAIPE's target API. */
  discoverySeconds: 10,
  discoveredTargets: 10_000,
  /** In a client's file, such as .mcp.json. */
  importedServers: 1000,
  importedTuples: 1_000_000,
  /** For asking one upstream for its tools. */
  probeSeconds: 10,
  /** For ending the session afterwards. */
  probeGoodbyeSeconds: 3,
  probePages: 100,
  /** A list counts as ended after this many pages in a row with no new tool. */
  probeBarrenPages: 10,
  /** Within the upstream's origin, to find the path that a route should have. */
  probeRedirects: 3,
  /** Of that path. */
  probePathLength: 256,
  /** Commas and opening brackets in all of a probe's answers. Tiny values take far more memory than their bytes. */
  probeValues: 500_000,
  probeBytes: 16 * MiB,
  /** A list on its way from a prober, where its JSON is quoted once more. */
  probeAnswerBytes: 40 * MiB,
  /** What a prober says of how it went. */
  probeMessageLength: 2048,
} as const
