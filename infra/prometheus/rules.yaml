groups:
  - name: pv-auditor
    rules:
      - alert: StorageDataAtRisk
        expr: sum by (cluster, owner) (pv_auditor_findings{verdict="at-risk"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A routine step would destroy the data of {{ $value }} volumes in {{ $labels.cluster }}.
      - alert: StorageLeaking
        # Set the amount that is worth someone's time.
        expr: sum by (owner) (pv_auditor_monthly_cost_dollars{verdict="leak"}) > 100
        for: 1d
        labels: { severity: info }
        annotations:
          summary: Unused storage costs {{ $value | printf "%.0f" }} dollars a month.
      - alert: StorageAuditHasGaps
        expr: sum by (scope, code) (pv_auditor_coverage_gaps) > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: Not everything in {{ $labels.scope }} can be read ({{ $labels.code }}), so leaks may go unseen.
      - alert: StorageAuditIsLate
        # Keep this above the schedule's period.
        expr: pv_auditor_audit_age_seconds > 26 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.scope }} has had no audit for {{ $value | humanizeDuration }}."
      - alert: StorageActionIsStuck
        expr: pv_auditor_stuck_actions > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} actions have stopped or are overdue. The dashboard's trail has them."
      - alert: StorageAlertsUndelivered
        expr: pv_auditor_undelivered_alerts > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A channel has not taken {{ $value }} messages. The log says why.
      - alert: StorageAuditorIsSilent
        expr: absent(pv_auditor_stuck_actions)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: pv-auditor's metrics are not being scraped.
