# AWS only in two regions. A plan shows a provider's region only when it is a literal, so any other is denied too.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: restrict-regions
spec:
  namespaceSelector:
    matchLabels: {environment: production}
  rules:
    - name: provider-region
      action: deny
      message: write each aws provider's region as "eu-west-1" or "eu-central-1"
      expression: >-
        plan.configuration.?provider_config.orValue({})
          .map(key, plan.configuration.provider_config[key])
          .exists(provider, provider.full_name.endsWith('/hashicorp/aws')
            && !(provider.?expressions.?region.?constant_value.orValue('') in ['eu-west-1', 'eu-central-1']))
    # Some resources can name a region other than their provider's.
    - name: resource-region
      action: deny
      message: use eu-west-1 or eu-central-1
      expression: >-
        resource.provider_name.endsWith('/hashicorp/aws')
        && !(resource.change.?after.?region.orValue(null) in [null, 'eu-west-1', 'eu-central-1'])
