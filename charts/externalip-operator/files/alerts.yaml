groups:
  - name: externalip-operator
    rules:
      # An address that has been on a node has not been Ready for two minutes, so its traffic does not arrive. Run
      # `kubectl externalip status`, which begins with the cause and the remedy. A claim whose pods you have stopped on
      # purpose counts too, until you delete the claim.
      - alert: ExternalIPDown
        expr: >-
          max by (kind, namespace, name) (externalip_ready{reason!~"NodeStarting|NodeLeaving"}) == 0
          and on (kind, namespace, name) externalip_was_working
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} was working and is not Ready'
          runbook_url: docs/reference/alerts.md#externalipdown
      # The next failure of the address's node would be an outage. Run `kubectl externalip why NAME`, and see
      # `NoStandby` and `ProbeUnanswered`.
      - alert: ExternalIPFailoverNotReady
        expr: min by (kind, namespace, name) (externalip_failover_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} cannot fail over'
          runbook_url: docs/reference/alerts.md#externalipfailovernotready
      # Each move breaks connections. `kubectl externalip history NAME` gives the cause of each. Repair the pods or
      # nodes that keep failing, or raise `failoverAfter` or the probe's `failureThreshold`.
      - alert: ExternalIPKeepsMoving
        expr: max by (kind, namespace, name) (externalip_recent_moves) >= 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} has moved five times in half an hour'
          runbook_url: docs/reference/alerts.md#externalipkeepsmoving
      # New nodes will soon wait for an address. Ask the cloud for a higher quota, or free the idle and marked addresses
      # that `kubectl externalip status` lists.
      - alert: ExternalIPQuotaNearlyFull
        expr: max(externalip_quota_used) >= 0.8 * max(externalip_quota_limit)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The account has used 80% of its quota of addresses
          runbook_url: docs/reference/alerts.md#externalipquotanearlyfull
      # No replica leads, or Prometheus does not scrape the leader. Bound addresses keep working, but none fails over
      # and no new node gets one. Check the operator's pods and their log.
      - alert: ExternalIPOperatorDown
        # A leader always reports this metric, and a standby never does.
        expr: absent(externalip_waiting_nodes)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator leads, so no address fails over
          runbook_url: docs/reference/alerts.md#externalipoperatordown
      # Somebody released an address. Find it with `kubectl externalip status`, and see `Lost`. AWS can give a released
      # IP back, with `aws ec2 allocate-address --address IP`, until another account gets it.
      - alert: ExternalIPLost
        expr: sum by (pool) (externalip_addresses{state="Lost"}) > 0
        labels: {severity: critical}
        annotations:
          summary: An address no longer exists in the cloud
          runbook_url: docs/reference/alerts.md#externaliplost
      # Run `kubectl externalip why NODE` for one of the nodes that `status` lists.
      - alert: ExternalIPNodesWaiting
        expr: sum by (pool) (externalip_waiting_nodes) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nodes have waited ten minutes for an address
          runbook_url: docs/reference/alerts.md#externalipnodeswaiting
      # Run `kubectl externalip why NAME` for an address whose state is not `Associated` or `Reserved`. A large pool
      # that keeps changing can also keep this alert firing.
      - alert: ExternalIPStuck
        expr: sum by (pool) (externalip_addresses{state=~"Pending|Associating|Disassociating|Releasing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Addresses have been between states for a quarter of an hour
          runbook_url: docs/reference/alerts.md#externalipstuck
      # Google Cloud let the operator remove a node's external IP, and refuses to add one. `kubectl externalip status`
      # shows the ExternalIP with the reason `RestoringEphemeralIP`, which quotes the cloud. No other node loses its
      # external IP meanwhile.
      - alert: ExternalIPAdditionRefused
        expr: max(externalip_nodes_refused_external_ip) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cloud gives a node no external IP back, so no address is bound to a public node or moved
          runbook_url: docs/reference/alerts.md#externalipadditionrefused
      # `kubectl externalip status` lists them; see `Orphaned`. A removed finalizer or deleted CRDs leave orphans. Do
      # not set `orphanPolicy: Release` while a restore is pending.
      - alert: ExternalIPOrphans
        expr: max(externalip_orphans) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Addresses that have no object are being billed
          runbook_url: docs/reference/alerts.md#externaliporphans
      # Run `check`, and see `PermissionDenied`, `QuotaExceeded` or `DailyQuotaExceeded`.
      - alert: ExternalIPCloudRefusing
        # AWS also denies an unbinding that a node's termination has overtaken. ExternalIPStuck shows a denial that lasts.
        expr: >-
          sum by (action, result)
          (increase(externalip_cloud_calls_total{action!="disassociate",result=~"denied|quota|daily_quota"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cloud refuses calls for lack of permission or quota
          runbook_url: docs/reference/alerts.md#externalipcloudrefusing
      # The alert names the account and region that the operator uses. They show none of the cluster's addresses or
      # instances, so the operator allocates, moves and releases nothing, and deletions wait. Bound addresses keep
      # working. Correct the credentials or the chart's `region`, and run `check` to see which account is in use. On
      # Tencent Cloud without `cvm:DescribeInstances`, this also happens in the right account if every address was
      # released while the operator was down. Grant that permission, and the objects become `Lost`.
      - alert: ExternalIPCloudMismatch
        expr: max by (account, region) (externalip_cloud_mismatch) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Account {{ $labels.account }} in region {{ $labels.region }} is not the one that the cluster runs in
          runbook_url: docs/reference/alerts.md#externalipcloudmismatch
      # The alert's `reason` is `ClusterIDChanged`. Run `kubectl externalip status`, which begins with the full message.
      - alert: ExternalIPInstallation
        expr: max by (reason) (externalip_installation_problem) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator's cluster id has changed
          runbook_url: docs/reference/alerts.md#externalipinstallation
      # Other callers share the account's rate limit, or it is lower than documented. The operator slows down by itself.
      # Set `rateLimits` to leave the others more room, or ask the cloud for a higher limit.
      - alert: ExternalIPThrottled
        expr: sum by (action) (increase(externalip_cloud_calls_total{result="throttled"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cloud keeps throttling the operator
          runbook_url: docs/reference/alerts.md#externalipthrottled
      # The alert's `reason` says what was changed. Look in the cloud's audit log for another tool that manages the same
      # addresses. `OwnedElsewhere` is expected during a blue/green move.
      - alert: ExternalIPDrift
        expr: sum by (reason) (increase(externalip_drift_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Somebody else has changed one of the operator's addresses
          runbook_url: docs/reference/alerts.md#externalipdrift
      # Ports may be closed on a node that holds an address. Run `kubectl externalip why firewall/NAME`.
      - alert: ExternalIPFirewallNotReady
        expr: >-
          max by (name) (externalip_firewall_ready) == 0
          unless on (name) externalip_ready{kind="ExternalIPFirewall", reason="NothingSelected"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Firewall {{ $labels.name }} is not Ready
          runbook_url: docs/reference/alerts.md#externalipfirewallnotready
      # No replica is the leader, the leader cannot list the cloud's addresses, or Prometheus does not scrape it. Check
      # the pods and their log, and run `check`. Bound addresses keep working meanwhile.
      - alert: ExternalIPNotListing
        expr: absent(max(externalip_last_listing_timestamp_seconds) > time() - 600)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica has listed the cloud for ten minutes
          runbook_url: docs/reference/alerts.md#externalipnotlisting
