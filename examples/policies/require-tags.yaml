# An AWS resource that takes tags needs `owner`, of its own or from the provider's default_tags.
# A tag that is known only after the apply doesn't count.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: require-tags
spec:
  namespaceSelector:
    matchLabels: {environment: production}
  rules:
    - name: owner
      action: deny
      message: add the tag owner
      expression: >-
        resource.change.actions.exists(action, action in ['create', 'update'])
        && (has(resource.change.after.tags_all) || has(resource.change.after_unknown.tags_all))
        && !resource.change.after.?tags.?owner.hasValue()
        && !resource.change.after.?tags_all.?owner.hasValue()
