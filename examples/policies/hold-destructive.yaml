# A plan that destroys or replaces anything waits for its id, even under `approvePlan: auto`.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: hold-destructive
spec:
  namespaceSelector:
    matchLabels: {environment: production}
  rules:
    - name: destroys
      action: hold
      message: a person must approve what destroys or replaces
      expression: >-
        'delete' in resource.change.actions
