apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: no-cloud
spec:
  sourceRef:
    kind: GitRepository
    name: no-cloud
  path: ./examples/no-cloud/terraform
  interval: 1m
  approvePlan: auto
  destroyResourcesOnDeletion: true
  vars:
    - name: audience
      value: world
  writeOutputsToSecret:
    name: no-cloud-outputs
