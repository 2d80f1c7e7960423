apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: manual-approval
spec:
  # Your copy of this repository.
  url: https://git.example.com/team/furrow.git
  ref:
    branch: main
  interval: 30s
