# Each alert is silent at the first time, and fires at the second.
rule_files: [../../charts/externalip-operator/files/alerts.yaml]
tests:
  # The reason changes while the claim is down. The other claim has never had a pod, and the member's node is retired.
  - interval: 1m
    input_series:
      - {series: 'externalip_ready{kind="ExternalIPClaim",namespace="voip",name="sip",reason="Associated"}', values: 1x4 stale}
      - {series: 'externalip_ready{kind="ExternalIPClaim",namespace="voip",name="sip",reason="ProbeFailed"}', values: _x5 0 stale}
      - {series: 'externalip_ready{kind="ExternalIPClaim",namespace="voip",name="sip",reason="NodeNotReady"}', values: _x6 0x9}
      - {series: 'externalip_was_working{kind="ExternalIPClaim",namespace="voip",name="sip"}', values: 1x15}
      - {series: 'externalip_ready{kind="ExternalIPClaim",namespace="voip",name="new",reason="NoEligiblePod"}', values: 0x15}
      - {series: 'externalip_ready{kind="ExternalIP",namespace="",name="p-1",reason="NodeLeaving"}', values: 0x15}
      - {series: 'externalip_was_working{kind="ExternalIP",namespace="",name="p-1"}', values: 1x15}
    alert_rule_test:
      - {alertname: ExternalIPDown, eval_time: 6m}
      - alertname: ExternalIPDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, kind: ExternalIPClaim, namespace: voip, name: sip}
            exp_annotations: {summary: "ExternalIPClaim voip/sip was working and is not Ready", runbook_url: "docs/reference/alerts.md#externalipdown"}
  - interval: 1m
    input_series:
      - {series: 'externalip_failover_ready{kind="ExternalIP",namespace="",name="sip"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: ExternalIPFailoverNotReady, eval_time: 14m}
      - alertname: ExternalIPFailoverNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: ExternalIP, name: sip}
            exp_annotations: {summary: "ExternalIP sip cannot fail over", runbook_url: "docs/reference/alerts.md#externalipfailovernotready"}
  - interval: 1m
    input_series:
      - {series: 'externalip_recent_moves{kind="ExternalIP",namespace="",name="sip"}', values: 0+1x9}
    alert_rule_test:
      - {alertname: ExternalIPKeepsMoving, eval_time: 4m}
      - alertname: ExternalIPKeepsMoving
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, kind: ExternalIP, name: sip}
            exp_annotations: {summary: "ExternalIP sip has moved five times in half an hour", runbook_url: "docs/reference/alerts.md#externalipkeepsmoving"}
  - interval: 1m
    input_series:
      - {series: 'externalip_quota_used', values: 3x19 4x20}
      - {series: 'externalip_quota_limit', values: 5x40}
    alert_rule_test:
      - {alertname: ExternalIPQuotaNearlyFull, eval_time: 30m}
      - alertname: ExternalIPQuotaNearlyFull
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The account has used 80% of its quota of addresses", runbook_url: "docs/reference/alerts.md#externalipquotanearlyfull"}
  - interval: 1m
    input_series:
      - {series: 'externalip_waiting_nodes{pool=""}', values: 0x4 stale}
    alert_rule_test:
      - {alertname: ExternalIPOperatorDown, eval_time: 6m}
      - alertname: ExternalIPOperatorDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of the operator leads, so no address fails over", runbook_url: "docs/reference/alerts.md#externalipoperatordown"}
  - interval: 1m
    input_series: [{series: 'externalip_addresses{state="Lost",pool="p"}', values: _x4 1x10}]
    alert_rule_test:
      - {alertname: ExternalIPLost, eval_time: 2m}
      - alertname: ExternalIPLost
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, pool: p}
            exp_annotations: {summary: "An address no longer exists in the cloud", runbook_url: "docs/reference/alerts.md#externaliplost"}
  - interval: 1m
    input_series: [{series: 'externalip_waiting_nodes{pool="p"}', values: 3x20}]
    alert_rule_test:
      - {alertname: ExternalIPNodesWaiting, eval_time: 9m}
      - alertname: ExternalIPNodesWaiting
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pool: p}
            exp_annotations: {summary: "Nodes have waited ten minutes for an address", runbook_url: "docs/reference/alerts.md#externalipnodeswaiting"}
  - interval: 1m
    input_series: [{series: 'externalip_addresses{state="Releasing",pool="p"}', values: 1x20}]
    alert_rule_test:
      - {alertname: ExternalIPStuck, eval_time: 14m}
      - alertname: ExternalIPStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, pool: p}
            exp_annotations: {summary: "Addresses have been between states for a quarter of an hour", runbook_url: "docs/reference/alerts.md#externalipstuck"}
  - interval: 1m
    input_series: [{series: 'externalip_orphans', values: 2x20}]
    alert_rule_test:
      - {alertname: ExternalIPOrphans, eval_time: 14m}
      - alertname: ExternalIPOrphans
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Addresses that have no object are being billed", runbook_url: "docs/reference/alerts.md#externaliporphans"}
  - interval: 1m
    input_series:
      - {series: 'externalip_cloud_calls_total{action="allocate",result="quota"}', values: 0x10 1+1x10}
      - {series: 'externalip_cloud_calls_total{action="disassociate",result="denied"}', values: 0 1x20}
    alert_rule_test:
      - {alertname: ExternalIPCloudRefusing, eval_time: 10m}
      - alertname: ExternalIPCloudRefusing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, action: allocate, result: quota}
            exp_annotations: {summary: "The cloud refuses calls for lack of permission or quota", runbook_url: "docs/reference/alerts.md#externalipcloudrefusing"}
  - interval: 1m
    input_series:
      - {series: externalip_cloud_mismatch, values: 0x4 stale}
      - {series: 'externalip_cloud_mismatch{account="123456789012",region="eu-west-1"}', values: _x5 1x10}
    alert_rule_test:
      - {alertname: ExternalIPCloudMismatch, eval_time: 6m}
      - alertname: ExternalIPCloudMismatch
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, account: "123456789012", region: eu-west-1}
            exp_annotations: {summary: "Account 123456789012 in region eu-west-1 is not the one that the cluster runs in", runbook_url: "docs/reference/alerts.md#externalipcloudmismatch"}
  - interval: 1m
    input_series: [{series: 'externalip_cloud_calls_total{action="read",result="throttled"}', values: 0+1x20}]
    alert_rule_test:
      - {alertname: ExternalIPThrottled, eval_time: 10m}
      - alertname: ExternalIPThrottled
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, action: read}
            exp_annotations: {summary: "The cloud keeps throttling the operator", runbook_url: "docs/reference/alerts.md#externalipthrottled"}
  - interval: 1m
    input_series: [{series: 'externalip_drift_total{reason="Detached"}', values: 0x5 1x10}]
    alert_rule_test:
      - {alertname: ExternalIPDrift, eval_time: 4m}
      - alertname: ExternalIPDrift
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, reason: Detached}
            exp_annotations: {summary: "Somebody else has changed one of the operator's addresses", runbook_url: "docs/reference/alerts.md#externalipdrift"}
  - interval: 1m
    input_series:
      - {series: 'externalip_firewall_ready{name="rtp"}', values: 1x5 0x15}
      - {series: 'externalip_firewall_ready{name="idle"}', values: 0x20}
      - {series: 'externalip_ready{kind="ExternalIPFirewall",namespace="",name="idle",reason="NothingSelected"}', values: 0x20}
    alert_rule_test:
      - {alertname: ExternalIPFirewallNotReady, eval_time: 12m}
      - alertname: ExternalIPFirewallNotReady
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, name: rtp}
            exp_annotations: {summary: "Firewall rtp is not Ready", runbook_url: "docs/reference/alerts.md#externalipfirewallnotready"}
  - interval: 1m
    input_series: [{series: 'externalip_last_listing_timestamp_seconds', values: 0+60x10 600x20}]
    alert_rule_test:
      - {alertname: ExternalIPNotListing, eval_time: 19m}
      - alertname: ExternalIPNotListing
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica has listed the cloud for ten minutes", runbook_url: "docs/reference/alerts.md#externalipnotlisting"}
  - interval: 1m
    input_series: [{series: 'externalip_nodes_refused_external_ip', values: 0x4 1x5}]
    alert_rule_test:
      - {alertname: ExternalIPAdditionRefused, eval_time: 5m}
      - alertname: ExternalIPAdditionRefused
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The cloud gives a node no external IP back, so no address is bound to a public node or moved", runbook_url: "docs/reference/alerts.md#externalipadditionrefused"}
  - interval: 1m
    input_series: [{series: 'externalip_installation_problem{reason="ClusterIDChanged"}', values: 0x4 1x10}]
    alert_rule_test:
      - {alertname: ExternalIPInstallation, eval_time: 9m}
      - alertname: ExternalIPInstallation
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, reason: ClusterIDChanged}
            exp_annotations: {summary: "The operator's cluster id has changed", runbook_url: "docs/reference/alerts.md#externalipinstallation"}
