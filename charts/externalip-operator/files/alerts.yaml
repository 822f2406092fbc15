groups:
  - name: externalip-operator
    rules:
      - alert: ExternalIPDown
        expr: >-
          max by (kind, namespace, name) (externalip_ready{reason!~"NodeStarting|NodeLeaving"}) == 0
          and on (kind, namespace, name) externalip_was_working
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} was working and is not Ready'
          runbook_url: docs/troubleshooting.md#externalipdown
      - alert: ExternalIPFailoverNotReady
        expr: min by (kind, namespace, name) (externalip_failover_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} cannot fail over'
          runbook_url: docs/troubleshooting.md#externalipfailovernotready
      - alert: ExternalIPKeepsMoving
        expr: max by (kind, namespace, name) (externalip_recent_moves) >= 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} has moved five times in half an hour'
          runbook_url: docs/troubleshooting.md#externalipkeepsmoving
      - alert: ExternalIPQuotaNearlyFull
        expr: max(externalip_quota_used) >= 0.8 * max(externalip_quota_limit)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The account has used 80% of its quota of addresses
          runbook_url: docs/troubleshooting.md#externalipquotanearlyfull
      # A leader always reports this metric, and a standby never does.
      - alert: ExternalIPOperatorDown
        expr: absent(externalip_waiting_nodes)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator leads, so no address fails over
          runbook_url: docs/troubleshooting.md#externalipoperatordown
      - alert: ExternalIPLost
        expr: sum by (pool) (externalip_addresses{state="Lost"}) > 0
        labels: {severity: critical}
        annotations:
          summary: An address no longer exists in the cloud
          runbook_url: docs/troubleshooting.md#externaliplost
      - alert: ExternalIPNodesWaiting
        expr: sum by (pool) (externalip_waiting_nodes) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nodes have waited ten minutes for an address
          runbook_url: docs/troubleshooting.md#externalipnodeswaiting
      - alert: ExternalIPStuck
        expr: sum by (pool) (externalip_addresses{state=~"Pending|Associating|Disassociating|Releasing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Addresses have been between states for a quarter of an hour
          runbook_url: docs/troubleshooting.md#externalipstuck
      - alert: ExternalIPAdditionRefused
        expr: max(externalip_nodes_refused_external_ip) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cloud gives a node no external IP back, so no address is bound to a public node or moved
          runbook_url: docs/troubleshooting.md#externalipadditionrefused
      - alert: ExternalIPOrphans
        expr: max(externalip_orphans) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Addresses that have no object are being billed
          runbook_url: docs/troubleshooting.md#externaliporphans
      # AWS also denies an unbinding that a node's termination has overtaken. ExternalIPStuck shows a denial that lasts.
      - alert: ExternalIPCloudRefusing
        expr: >-
          sum by (action, result)
          (increase(externalip_cloud_calls_total{action!="disassociate",result=~"denied|quota|daily_quota"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cloud refuses calls for lack of permission or quota
          runbook_url: docs/troubleshooting.md#externalipcloudrefusing
      - alert: ExternalIPCloudMismatch
        expr: max by (account, region) (externalip_cloud_mismatch) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Account {{ $labels.account }} in region {{ $labels.region }} is not the one that the cluster runs in
          runbook_url: docs/troubleshooting.md#externalipcloudmismatch
      - alert: ExternalIPInstallation
        expr: max by (reason) (externalip_installation_problem) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator's cluster id has changed
          runbook_url: docs/troubleshooting.md#externalipinstallation
      - alert: ExternalIPThrottled
        expr: sum by (action) (increase(externalip_cloud_calls_total{result="throttled"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cloud keeps throttling the operator
          runbook_url: docs/troubleshooting.md#externalipthrottled
      - alert: ExternalIPDrift
        expr: sum by (reason) (increase(externalip_drift_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Somebody else has changed one of the operator's addresses
          runbook_url: docs/troubleshooting.md#externalipdrift
      - alert: ExternalIPFirewallNotReady
        expr: >-
          max by (name) (externalip_firewall_ready) == 0
          unless on (name) externalip_ready{kind="ExternalIPFirewall", reason="NothingSelected"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Firewall {{ $labels.name }} is not Ready
          runbook_url: docs/troubleshooting.md#externalipfirewallnotready
      - alert: ExternalIPNotListing
        expr: absent(max(externalip_last_listing_timestamp_seconds) > time() - 600)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica has listed the cloud for ten minutes
          runbook_url: docs/troubleshooting.md#externalipnotlisting
