# Prometheus alert rules for Toolplane. docs/operations.md says what to do about each.
groups:
  - name: toolplane
    rules:
      - alert: ToolplaneRevisionNotEnforced
        expr: max by (namespace, part, gateway, replica) (toolplane_lag_seconds) > 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.part }} {{ $labels.replica }} is behind, so a revocation may not be in force."
      - alert: ToolplaneApiAbsent
        expr: absent(toolplane_revision)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No route service is being scraped. Nothing can be changed, and the alerts on lag are blind.
      - alert: ToolplaneApiFailing
        expr: sum by (namespace) (rate(toolplane_api_request_seconds_count{status=~"500|503"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The API is failing requests.
      - alert: ToolplanePublisherBehind
        expr: max by (namespace) (toolplane_publisher_lag_seconds) > 30
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The publisher cannot store route tables, so changes to routes reach no gateway.
      - alert: ToolplaneConfigRefused
        expr: max by (namespace, gateway) (toolplane_gateway_configs_refused) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A proxy of {{ $labels.gateway }} refuses its newest config. Changed routes fail there."
      - alert: ToolplaneGatewayDown
        expr: max by (namespace, gateway) (toolplane_gateway_replicas) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.gateway }} reports."
      - alert: ToolplaneReplicaFailing
        expr: max by (namespace, part, gateway, replica) (toolplane_replica_failing) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.part }} {{ $labels.replica }} reports a problem."
      - alert: ToolplaneTuplesRejected
        expr: max by (namespace) (toolplane_tuple_scopes_rejected) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: OpenFGA refuses the tuples of a route, team or agent.
      - alert: ToolplaneTupleDrift
        expr: sum by (namespace) (increase(toolplane_tuple_drift_total[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Something other than the syncer changed tuples in OpenFGA. They are being repaired.
      - alert: ToolplaneDriftScanOverdue
        expr: time() - max by (namespace) (toolplane_drift_scan_timestamp_seconds) > 1800
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No scan for drift has finished lately.
      - alert: ToolplaneChecksFailing
        expr: sum by (namespace) (rate(toolplane_bridge_decisions_total{reason="check_failed"}[5m])) > 0
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: Calls are refused because OpenFGA fails or is slow.
      - alert: ToolplaneBridgeUnleased
        expr: toolplane_bridge_leased == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Bridge {{ $labels.instance }} has no lease, and asks OpenFGA about every request."
      - alert: ToolplaneToolsetServerDown
        expr: max by (namespace) (toolplane_toolset_servers) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: There is a Toolset, and no toolset-server has a lease.
      - alert: ToolplaneToolsetServerUnleased
        expr: toolplane_toolset_leased == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Toolset-server {{ $labels.instance }} has no lease, so its lists are slow and lack new routes."
      - alert: ToolplaneBrokerFailing
        expr: sum by (namespace) (increase(toolplane_broker_token_requests_total{outcome="temporarily_unavailable"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The token broker cannot give some people's tokens. Its log names the key or the authorization server.
      - alert: ToolplaneTokensNotRevoked
        expr: max by (namespace) (toolplane_broker_accounts{state="unrevoked"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An authorization server has not revoked the tokens of an unlinked account.
      - alert: ToolplaneDecisionsDropped
        expr: sum by (namespace) (increase(toolplane_bridge_log_dropped_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The decision log has a gap.
      - alert: ToolplaneDecisionsNotStored
        expr: max by (namespace) (toolplane_bridges_unlogged) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Decisions are not reaching the log. They wait in NATS while it has room.
      - alert: ToolplaneWebhookBehind
        expr: max by (namespace, webhook, topic) (toolplane_webhook_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Webhook {{ $labels.webhook }} is behind on {{ $labels.topic }}. `toolplane doctor` says why."
      - alert: ToolplaneWebhookMissedEvents
        expr: max by (namespace, webhook, topic) (increase(toolplane_webhook_missed_total[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Webhook {{ $labels.webhook }} refused some {{ $labels.topic }}, or retention took them first."
      - alert: ToolplaneTokensRefused
        expr: sum by (namespace, gateway) (rate(toolplane_gateway_unauthorized_total[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.gateway }} answers 401 more than once a second, to callers with no valid token."
