apiVersion: furrow.dev/v1alpha1
kind: PullRequestPlanner
metadata:
  name: manual-approval
spec:
  sourceRef:
    name: manual-approval
  # Or github, or gitea.
  forge: gitlab
  apiURL: https://git.example.com/api/v4
  secretRef:
    name: forge
  interval: 1m
