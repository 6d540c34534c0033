import type {
  AccessRow,
  Identity,
  OwnAgents,
  OwnDecision,
  OwnExplainQuery,
  OwnExplanation,
  OwnQuery,
  OwnRequestPolicy,
  OwnRoute,
  OwnTool,
  Page,
} from '@toolplane/api'
import type { PageOptions } from './pages.ts'
import type { ApiRequest, CallOptions } from './request.ts'

export function me(request: ApiRequest) {
  const read =
    <Query extends Record<string, string | number | undefined>, Answer>(...path: string[]) =>
    (options?: Query & CallOptions) => {
      const { signal, ...query } = options ?? {}
      return request<Answer>('GET', ['me', ...path], { query, signal })
    }

  return {
    /** About the token's own subject. None of these takes a role. */
    me: {
      /** One page of the tools that you may call or ask for. */
      tools: read<OwnQuery, Page<OwnTool>>('tools'),
      /** As `whatCan`. */
      access: read<OwnQuery, Page<AccessRow>>('access'),
      requestPolicies: read<OwnQuery, Page<OwnRequestPolicy>>('request-policies'),
      agents: (options: CallOptions = {}) => request<OwnAgents>('GET', ['me', 'agents'], options),
      decisions: read<Omit<PageOptions, 'signal'>, Page<OwnDecision>>('decisions'),
      explain: read<OwnExplainQuery, OwnExplanation>('explain'),
      explainDecision: (id: string, options: CallOptions = {}) =>
        request<OwnExplanation>('GET', ['me', 'explain', id], options),
      /** The address of a route that you have a grant on, or may ask for. */
      route: (name: string, { namespace, signal }: { namespace: string } & CallOptions) =>
        request<OwnRoute>('GET', ['me', 'routes', namespace, name], { signal }),
    },
  }
}

export const hasRole = ({ clusterRole, namespaces }: Identity): boolean =>
  !!clusterRole || namespaces.length > 0
