# The thresholds are starting points. After a change: promtool test rules config/prometheus/alerts_test.yml
groups:
  - name: gateway-service
    rules:
      - alert: GatewayDown
        expr: absent(up{job="gateway"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers on its admin port.

      - alert: GatewayReplicaDown
        expr: up{job="gateway"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer on its admin port."

      - alert: GatewayConfigRefused
        expr: gateway_config_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs its old config and would not restart. Its reload event says why."

      - alert: GatewayQuotaStoreDown
        expr: gateway_quota_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} counts quotas alone, so tenants can overspend."

      - alert: GatewayUsageFileDown
        expr: gateway_usage_file_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its usage file, so a restart would forget what is spent."

      - alert: GatewayOverloaded
        # A provider's own 503 has another outcome.
        expr: sum by (tenant) (rate(gateway_requests_total{outcome="refused", code="503"}[5m])) > 0
        for: 6m # longer than the window, so that one short burst does not fire it
        labels: {severity: warning}
        annotations:
          summary: The gateway is overloaded, and turns requests of {{ $labels.tenant }} away.

      - alert: GatewaySlowFitting
        expr: histogram_quantile(0.99, sum by (api, le) (rate(gateway_fit_seconds_bucket[5m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of {{ $labels.api }} requests take more than 250 ms to fit.

      - alert: GatewayCountsLow
        expr: |
          1 - sum by (tokenizer) (rate(gateway_count_ratio_bucket{le="1.05"}[15m]))
            / sum by (tokenizer) (rate(gateway_count_ratio_count[15m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.tokenizer }} prompts are billed over 5% above their count.
            Raise token_scale.

  - name: gateway-tenants
    rules:
      - alert: GatewayErrors
        expr: |
          sum by (tenant) (rate(gateway_requests_total{code=~"5.."}[5m]))
            / sum by (tenant) (rate(gateway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.tenant }}'s requests end in a 5xx status."

      - alert: GatewayRefusals
        expr: |
          sum by (tenant) (rate(gateway_requests_total{outcome="refused", code=~"400|413"}[5m]))
            / sum by (tenant) (rate(gateway_requests_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.tenant }}'s requests are too long or unreadable."

      - alert: GatewayRepliesCapped
        expr: |
          sum by (tenant) (rate(gateway_replies_capped_total[15m]))
            / sum by (tenant) (rate(gateway_requests_total{api!="other", code="200"}[15m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.tenant }}'s replies stop at the cap.
            Raise response_max_tokens.

      - alert: GatewayUpstreamTruncates
        expr: sum by (tenant) (rate(gateway_upstream_truncated_total[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The upstream seems to cut {{ $labels.tenant }}'s prompts in silence. Set context_window.

      - alert: GatewayQuotaNearlySpent
        # Each replica reports its last view of one shared count, so a sum would multiply it.
        expr: |
          max by (tenant, period) (gateway_quota_used_tokens{period!="minute"})
            / max by (tenant, period) (gateway_quota_limit_tokens) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used {{ $value | humanizePercentage }} of this {{ $labels.period }}'s tokens."

      - alert: GatewayDollarsNearlySpent
        expr: max by (tenant, period) (gateway_quota_used_usd) / max by (tenant, period) (gateway_quota_limit_usd) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used {{ $value | humanizePercentage }} of this {{ $labels.period }}'s dollars."

      - alert: GatewayCostJumps
        # Against the whole day before, so that an ordinary morning does not fire it.
        expr: |
          sum by (tenant) (increase(gateway_cost_usd_total[1h])) > 10
            unless sum by (tenant) (increase(gateway_cost_usd_total[1h]))
              <= sum by (tenant) (increase(gateway_cost_usd_total[1d] offset 1h))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.tenant }} spent ${{ $value | printf "%.0f" }} in an hour, more than in the day before.'

      - alert: GatewayUnpricedModel
        expr: sum by (tenant) (rate(gateway_unpriced_requests_total[15m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.tenant }} uses a model that counts as free. Add it to prices."

      - alert: GatewayShadowRefusals
        expr: |
          sum by (tenant) (rate(gateway_shadow_requests_total{outcome="refused"}[1h]))
            / sum by (tenant) (rate(gateway_shadow_requests_total[1h])) > 0.001
        for: 5m
        labels: {severity: info}
        annotations:
          summary: Enforcing its budget would refuse {{ $value | humanizePercentage }} of {{ $labels.tenant }}'s requests.

      - alert: GatewayQuotaSpent
        # A provider's own 429 has another outcome.
        expr: sum by (tenant) (rate(gateway_requests_total{outcome="refused", code="429"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} keeps running into its quota."
