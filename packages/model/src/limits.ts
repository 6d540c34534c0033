const KiB = 1024
const MiB = 1024 * KiB

/** Every bound on input. Each is well above real use, and passing one is a refusal that names it. */
export const limits = {
  requestBytes: 32 * MiB,
  documentsPerApply: 50_000,
  /** An object travels whole in one NATS message, and those hold 1 MiB. */
  objectBytes: 512 * KiB,
  yamlAliases: 1000,
  nestingDepth: 32,
  globsPerList: 1000,
  globLength: 1024,
  toolNameLength: 1024,
  toolsPerRoute: 2000,
  sightedToolsPerRoute: 500,
  subjectsPerGrant: 1000,
  membersPerTeam: 10_000,
  subjectLength: 512,
  groupsPerToken: 1000,
  urlLength: 2048,
  reasonLength: 1024,
  pageSize: 1000,
  problemsPerAnswer: 50,
  waitSeconds: 300,
  /** agentgateway's own buffer size; the bridge must see all of a body that the proxy would act on. */
  mcpBodyBytes: 2 * MiB,
  probeSeconds: 10,
  probePages: 100,
  probeBytes: 16 * MiB,
} as const
