apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: manual-approval
spec:
  sourceRef:
    kind: GitRepository
    name: manual-approval
  path: ./examples/manual-approval/terraform
  interval: 1m
  # Each plan waits for its id, here or in the annotation furrow.dev/approve.
  approvePlan: manual
  vars:
    - name: rotation
      value: 1
  writeOutputsToSecret:
    name: database-password
