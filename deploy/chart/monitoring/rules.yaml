# Scrape with job="furrow" and honor_labels.
#
# Only the leader has an object's series. So each rule drops the pod's labels, and `or last_over_time` bridges a
# change of leader, which would otherwise end the alert and start its clock again.
groups:
  - name: furrow-objects
    rules:
      - alert: FurrowObjectFailing
        expr: |
          (
            max by (kind, namespace, name) (gotk_reconcile_condition{job="furrow", type="Ready", status="False"})
            or max by (kind, namespace, name) (last_over_time(gotk_reconcile_condition{job="furrow", type="Ready", status="False"}[5m]))
          ) == 1
          unless on (kind, namespace, name) last_over_time(gotk_suspend_status{job="furrow"}[5m]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been failing for 15 minutes"
          description: "See why: kubectl -n {{ $labels.namespace }} describe {{ $labels.kind }} {{ $labels.name }}"
      - alert: FurrowDrift
        expr: |
          (
            max by (namespace, name) (furrow_terraform_drifted)
            or max by (namespace, name) (last_over_time(furrow_terraform_drifted[5m]))
          ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Terraform {{ $labels.namespace }}/{{ $labels.name }} has drifted for 15 minutes"
          description: "See status.drift: kubectl -n {{ $labels.namespace }} describe Terraform {{ $labels.name }}"
      - alert: FurrowPlanHeld
        expr: |
          (
            max by (namespace, name) (furrow_terraform_plan_held)
            or max by (namespace, name) (last_over_time(furrow_terraform_plan_held[5m]))
          ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The plan of Terraform {{ $labels.namespace }}/{{ $labels.name }} is held"
          description: "See status.plan.hold: kubectl -n {{ $labels.namespace }} describe Terraform {{ $labels.name }}"
      - alert: FurrowPlanWaiting
        expr: |
          (
            max by (namespace, name) (furrow_terraform_plan_waiting)
            or max by (namespace, name) (last_over_time(furrow_terraform_plan_waiting[5m]))
          ) == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: "A plan of Terraform {{ $labels.namespace }}/{{ $labels.name }} has waited for a day"
          description: "See what for: kubectl -n {{ $labels.namespace }} get Terraform {{ $labels.name }}"
  - name: furrow-controller
    rules:
      - alert: FurrowNoLeader
        expr: absent(furrow_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No furrow controller is leading
          description: Nothing is planned or applied, and drift goes unseen. Look at the Deployment furrow and its logs.
      - alert: FurrowQueueBacklog
        expr: max(furrow_runs_queued) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: furrow's queue has not been empty for an hour
          description: Raise controller.concurrent or runner.max, or check less often.
      - alert: FurrowDeliveriesFailing
        expr: |
          sum by (type) (increase(furrow_alert_deliveries_total{result="failed"}[15m])) > 0
          unless sum by (type) (increase(furrow_alert_deliveries_total{result="succeeded"}[15m])) > 0
        # Longer than the range, so that a short burst of failures never fires.
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "No alert of furrow's gets through to {{ $labels.type }}"
          description: "See the error: kubectl get notifiers --all-namespaces"
