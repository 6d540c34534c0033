import type { HealthCheck } from './health.ts'

export const passed = (name: string, detail: string): HealthCheck => ({ name, state: 'ok', detail })

export const failed = (name: string, detail: string, remedy: string): HealthCheck => ({
  name,
  state: 'broken',
  detail,
  remedy,
})

export const unchecked = (name: string, detail: string): HealthCheck => ({ name, state: 'unknown', detail })

export const serverRemedies = {
  postgres:
    "Start Postgres, or correct the services' DATABASE_URL. Calls go on meanwhile, but nothing can change.",
  nats: "Start NATS with JetStream, or correct the services' NATS_URL. Changes are stored meanwhile, but not enforced.",
  openfga:
    "Start OpenFGA, or correct the bridges' OPENFGA_URL and OPENFGA_TOKEN. What is not cached is refused meanwhile.",
}

/** By the reasons of `Catalogued` that callers meet too. A probe's other failures may be its alone. */
export const upstreamRemedies: Record<string, string> = {
  UpstreamRedirects: "Correct the route's URL",
  WrongTransport: "Correct the route's RoutePolicy",
  ToolUnreadable: 'Mend or remove that tool on the server',
}
