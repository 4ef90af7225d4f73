# Each case has a series that must fire, beside a look-alike that must not. Samples are a minute apart.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one replica stops, and later the other
    interval: 1m
    input_series:
      - {series: 'up{job="gateway", instance="a"}', values: 0x20}
      - {series: 'up{job="gateway", instance="b"}', values: 1x10 0x9}
      - {series: 'up{job="another", instance="c"}', values: 0x10 1x9}
    alert_rule_test:
      - {alertname: GatewayReplicaDown, eval_time: 4m}
      - alertname: GatewayReplicaDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: gateway, instance: a}
            exp_annotations: {summary: a does not answer on its admin port.}
      - {alertname: GatewayDown, eval_time: 10m}
      - alertname: GatewayDown
        eval_time: 15m
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers on its admin port.}

  - name: discovery finds no replica
    interval: 1m
    alert_rule_test:
      - {alertname: GatewayDown, eval_time: 5m, exp_alerts: *down}

  - name: a bad config and a lost store last on one replica, and pass on the other
    interval: 1m
    input_series:
      - {series: 'gateway_config_current{instance="a"}', values: 0x10}
      - {series: 'gateway_config_current{instance="b"}', values: 1x8 0 0}
      - {series: 'gateway_quota_store_up{instance="a"}', values: 0x10}
      - {series: 'gateway_quota_store_up{instance="b"}', values: 1x9 0}
    alert_rule_test:
      - alertname: GatewayConfigRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a runs its old config and would not restart. Its reload event says why.}
      - alertname: GatewayQuotaStoreDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a counts quotas alone, so tenants can overspend."}

  - name: slow fitting
    interval: 1m
    input_series:
      - {series: 'gateway_fit_seconds_bucket{api="chat", le="0.25"}', values: 0+950x20}
      - {series: 'gateway_fit_seconds_bucket{api="chat", le="1.0"}', values: 0+1000x20}
      - {series: 'gateway_fit_seconds_bucket{api="chat", le="+Inf"}', values: 0+1000x20}
      - {series: 'gateway_fit_seconds_bucket{api="messages", le="0.25"}', values: 0+999x20}
      - {series: 'gateway_fit_seconds_bucket{api="messages", le="1.0"}', values: 0+1000x20}
      - {series: 'gateway_fit_seconds_bucket{api="messages", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: GatewaySlowFitting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, api: chat}
            exp_annotations: {summary: Over 1% of chat requests take more than 250 ms to fit.}

  - name: counts that err low
    interval: 1m
    input_series:
      - {series: 'gateway_count_ratio_bucket{tokenizer="llama", le="1.05"}', values: 0+5x40}
      - {series: 'gateway_count_ratio_count{tokenizer="llama"}', values: 0+10x40}
      - {series: 'gateway_count_ratio_bucket{tokenizer="o200k_base", le="1.05"}', values: 0+99x40}
      - {series: 'gateway_count_ratio_count{tokenizer="o200k_base"}', values: 0+100x40}
    alert_rule_test:
      - alertname: GatewayCountsLow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, tokenizer: llama}
            exp_annotations: {summary: 50% of llama prompts are billed over 5% above their count. Raise token_scale.}

  - name: the gateway's refusals are told from the provider's
    interval: 1m
    input_series:
      - {series: 'gateway_requests_total{tenant="acme", outcome="trimmed", code="200"}', values: 0+6x20}
      - {series: 'gateway_requests_total{tenant="acme", outcome="trimmed", code="502"}', values: 0+1x20}
      - {series: 'gateway_requests_total{tenant="acme", outcome="refused", code="400"}', values: 0+2x20}
      - {series: 'gateway_requests_total{tenant="acme", outcome="refused", code="429"}', values: 0+1x20}
      - {series: 'gateway_requests_total{tenant="beta", outcome="trimmed", code="502"}', values: 0+1x20}
      - {series: 'gateway_requests_total{tenant="beta", outcome="trimmed", code="400"}', values: 0+50x20}
      - {series: 'gateway_requests_total{tenant="beta", outcome="trimmed", code="429"}', values: 0+50x20}
    alert_rule_test:
      - alertname: GatewayErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: acme}
            exp_annotations: {summary: 10% of acme's requests end in a 5xx status.}
      - alertname: GatewayRefusals
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: 20% of acme's requests are too long or unreadable.}
      - alertname: GatewayQuotaSpent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: acme keeps running into its quota.}

  - name: capped replies are a share of the chat requests alone
    interval: 1m
    input_series:
      - {series: 'gateway_replies_capped_total{tenant="acme"}', values: 0+5x40}
      - {series: 'gateway_requests_total{tenant="acme", api="chat", code="200"}', values: 0+10x40}
      - {series: 'gateway_requests_total{tenant="acme", api="other", code="200"}', values: 0+90x40}
      - {series: 'gateway_replies_capped_total{tenant="beta"}', values: 0+1x40}
      - {series: 'gateway_requests_total{tenant="beta", api="chat", code="200"}', values: 0+10x40}
    alert_rule_test:
      - alertname: GatewayRepliesCapped
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: 50% of acme's replies stop at the cap. Raise response_max_tokens.}

  - name: a shared quota is the highest of the replicas' views
    interval: 1m
    input_series:
      - {series: 'gateway_quota_used_tokens{tenant="acme", period="day", instance="a"}', values: 950x10}
      - {series: 'gateway_quota_used_tokens{tenant="acme", period="day", instance="b"}', values: 100x10}
      - {series: 'gateway_quota_limit_tokens{tenant="acme", period="day", instance="a"}', values: 1000x10}
      - {series: 'gateway_quota_limit_tokens{tenant="acme", period="day", instance="b"}', values: 1000x10}
      - {series: 'gateway_quota_used_tokens{tenant="beta", period="day", instance="a"}', values: 600x10}
      - {series: 'gateway_quota_used_tokens{tenant="beta", period="day", instance="b"}', values: 600x10}
      - {series: 'gateway_quota_limit_tokens{tenant="beta", period="day", instance="a"}', values: 1000x10}
      - {series: 'gateway_quota_limit_tokens{tenant="beta", period="day", instance="b"}', values: 1000x10}
    alert_rule_test:
      - alertname: GatewayQuotaNearlySpent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, period: day}
            exp_annotations: {summary: acme has used 95% of this day's tokens.}

  - name: a month's dollars
    interval: 1m
    input_series:
      - {series: 'gateway_quota_used_usd{tenant="acme", period="month"}', values: 510x10}
      - {series: 'gateway_quota_limit_usd{tenant="acme", period="month"}', values: 600x10}
      - {series: 'gateway_quota_used_usd{tenant="acme", period="day"}', values: 20x10}
      - {series: 'gateway_quota_limit_usd{tenant="acme", period="day"}', values: 40x10}
    alert_rule_test:
      - alertname: GatewayDollarsNearlySpent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, period: month}
            exp_annotations: {summary: acme has used 85% of this month's dollars.}

  - name: a jump in cost, beside a tenant that always spends much and one that spends little
    interval: 1m
    input_series:
      - {series: 'gateway_cost_usd_total{tenant="acme"}', values: 0x200 0+1x100}
      - {series: 'gateway_cost_usd_total{tenant="steady"}', values: 0+5x300}
      - {series: 'gateway_cost_usd_total{tenant="small"}', values: 0x200 0+0.1x100}
    alert_rule_test:
      - alertname: GatewayCostJumps
        eval_time: 270m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: "acme spent $60 in an hour, more than in the day before."}

  - name: what lasts for one tenant, and has passed for the other
    interval: 1m
    input_series:
      - {series: 'gateway_unpriced_requests_total{tenant="acme"}', values: 0+1x40}
      - {series: 'gateway_unpriced_requests_total{tenant="beta"}', values: 0 1x40}
      - {series: 'gateway_shadow_requests_total{tenant="acme", outcome="refused"}', values: 0+1x40}
      - {series: 'gateway_shadow_requests_total{tenant="acme", outcome="trimmed"}', values: 0+9x40}
      - {series: 'gateway_shadow_requests_total{tenant="beta", outcome="trimmed"}', values: 0+9x40}
      - {series: 'gateway_requests_total{tenant="acme", outcome="refused", code="503"}', values: 0+1x40}
      - {series: 'gateway_requests_total{tenant="beta", outcome="unchanged", code="503"}', values: 0+1x40}
      - {series: 'gateway_upstream_truncated_total{tenant="acme"}', values: 0+1x40}
      - {series: 'gateway_upstream_truncated_total{tenant="beta"}', values: 0 1x40}
      - {series: 'gateway_usage_file_up{instance="a"}', values: 0x40}
      - {series: 'gateway_usage_file_up{instance="b"}', values: 0x9 1x30}
    alert_rule_test:
      - alertname: GatewayUnpricedModel
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, tenant: acme}
            exp_annotations: {summary: acme uses a model that counts as free. Add it to prices.}
      - alertname: GatewayShadowRefusals
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, tenant: acme}
            exp_annotations: {summary: Enforcing its budget would refuse 10% of acme's requests.}
      - alertname: GatewayUpstreamTruncates
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: The upstream seems to cut acme's prompts in silence. Set context_window.}
      - alertname: GatewayOverloaded
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: "The gateway is overloaded, and turns requests of acme away."}
      - alertname: GatewayUsageFileDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot write its usage file, so a restart would forget what is spent."}
