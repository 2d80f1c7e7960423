# For `promtool test rules`.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: drift alerts once, through a change of leader, and ends at once
    interval: 1m
    input_series:
      - series: furrow_terraform_drifted{job="furrow", pod="old", namespace="team", name="app"}
        values: 1x19 stale
      - series: furrow_terraform_drifted{job="furrow", pod="new", namespace="team", name="app"}
        values: _x23 1x6 0x10
      - series: furrow_terraform_drifted{job="furrow", pod="old", namespace="team", name="repaired"}
        values: 0 1x5 0x12 stale
    alert_rule_test:
      - {alertname: FurrowDrift, eval_time: 14m, exp_alerts: []}
      - alertname: FurrowDrift
        eval_time: 16m
        exp_alerts: &drift
          - exp_labels: {severity: warning, namespace: team, name: app}
            exp_annotations:
              summary: Terraform team/app has drifted for 15 minutes
              description: "See status.drift: kubectl -n team describe Terraform app"
      - {alertname: FurrowDrift, eval_time: 21m, exp_alerts: *drift}
      - {alertname: FurrowDrift, eval_time: 25m, exp_alerts: *drift}
      - {alertname: FurrowDrift, eval_time: 30m, exp_alerts: []}

  - name: a failing object alerts until it is deleted, unless it is suspended, only waits or is Flux's
    interval: 1m
    input_series:
      - series: gotk_reconcile_condition{job="furrow", kind="Terraform", namespace="team", name="app", type="Ready", status="False"}
        values: 1x19 stale
      - series: gotk_suspend_status{job="furrow", kind="Terraform", namespace="team", name="app"}
        values: 0x19 stale
      - series: gotk_reconcile_condition{job="furrow", kind="Terraform", namespace="team", name="paused", type="Ready", status="False"}
        values: 1x30
      - series: gotk_suspend_status{job="furrow", kind="Terraform", namespace="team", name="paused"}
        values: 1x30
      - series: gotk_reconcile_condition{job="furrow", kind="Terraform", namespace="team", name="waits", type="Ready", status="False"}
        values: 0x30
      - series: gotk_reconcile_condition{job="furrow", kind="Terraform", namespace="team", name="waits", type="Ready", status="Unknown"}
        values: 1x30
      - series: gotk_reconcile_condition{job="flux", kind="Kustomization", namespace="team", name="app", type="Ready", status="False"}
        values: 1x30
    alert_rule_test:
      - {alertname: FurrowObjectFailing, eval_time: 14m, exp_alerts: []}
      - alertname: FurrowObjectFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Terraform, namespace: team, name: app}
            exp_annotations:
              summary: Terraform team/app has been failing for 15 minutes
              description: "See why: kubectl -n team describe Terraform app"
      - {alertname: FurrowObjectFailing, eval_time: 26m, exp_alerts: []}

  - name: a held plan alerts soon, and a waiting one after a day
    interval: 1m
    input_series:
      - series: furrow_terraform_plan_held{namespace="team", name="app"}
        values: 1x20 0x5
      - series: furrow_terraform_plan_waiting{namespace="team", name="app"}
        values: 1x1450
      - series: furrow_terraform_plan_waiting{namespace="team", name="approved"}
        values: 1x600 0x850
    alert_rule_test:
      - {alertname: FurrowPlanHeld, eval_time: 14m, exp_alerts: []}
      - alertname: FurrowPlanHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: team, name: app}
            exp_annotations:
              summary: The plan of Terraform team/app is held
              description: "See status.plan.hold: kubectl -n team describe Terraform app"
      - {alertname: FurrowPlanHeld, eval_time: 22m, exp_alerts: []}
      - {alertname: FurrowPlanWaiting, eval_time: 23h, exp_alerts: []}
      - alertname: FurrowPlanWaiting
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: info, namespace: team, name: app}
            exp_annotations:
              summary: A plan of Terraform team/app has waited for a day
              description: "See what for: kubectl -n team get Terraform app"

  - name: a standby is no trouble while another leads, and no replica at all is
    interval: 1m
    input_series:
      - series: furrow_leader{pod="a"}
        values: 1x9 stale
      - series: furrow_leader{pod="b"}
        values: 0x19 stale
    alert_rule_test:
      - {alertname: FurrowNoLeader, eval_time: 9m, exp_alerts: []}
      - {alertname: FurrowNoLeader, eval_time: 13m, exp_alerts: []}
      - alertname: FurrowNoLeader
        eval_time: 16m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No furrow controller is leading
              description: Nothing is planned or applied, and drift goes unseen. Look at the Deployment furrow and its logs.
      - {alertname: FurrowNoLeader, eval_time: 30m, exp_alerts: *no-leader}

  - name: a queue that never empties
    interval: 1m
    input_series:
      - series: furrow_runs_queued{pod="leader"}
        values: 3x39 0 3x70
      - series: furrow_runs_queued{pod="standby"}
        values: 0x110
    alert_rule_test:
      - {alertname: FurrowQueueBacklog, eval_time: 70m, exp_alerts: []}
      - alertname: FurrowQueueBacklog
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: furrow's queue has not been empty for an hour
              description: Raise controller.concurrent or runner.max, or check less often.

  - name: deliveries that only fail, and not those that get through on a retry
    interval: 1m
    input_series:
      - series: furrow_alert_deliveries_total{type="slack", result="failed"}
        values: 1+1x30
      - series: furrow_alert_deliveries_total{type="webhook", result="failed"}
        values: 1+1x30
      - series: furrow_alert_deliveries_total{type="webhook", result="succeeded"}
        values: 1+1x30
      # Prometheus first sees this success as 1, so it never increases.
      - series: furrow_alert_deliveries_total{type="teams", result="failed"}
        values: 1 2 3x28
      - series: furrow_alert_deliveries_total{type="teams", result="succeeded"}
        values: _x3 1x27
    alert_rule_test:
      - {alertname: FurrowDeliveriesFailing, eval_time: 10m, exp_alerts: []}
      - alertname: FurrowDeliveriesFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, type: slack}
            exp_annotations:
              summary: No alert of furrow's gets through to slack
              description: "See the error: kubectl get notifiers --all-namespaces"
