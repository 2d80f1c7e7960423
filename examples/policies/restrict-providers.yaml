# Only these providers' resources may be created or changed. Others may still be destroyed.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: restrict-providers
spec:
  namespaceSelector:
    matchLabels: {environment: production}
  rules:
    - name: providers
      action: deny
      message: use only the providers aws and random
      expression: >-
        resource.change.actions.exists(action, action in ['create', 'update'])
        && !resource.provider_name.matches(r'^registry\.(opentofu\.org|terraform\.io)/hashicorp/(aws|random)$')
