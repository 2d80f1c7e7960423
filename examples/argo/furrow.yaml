# furrow itself, installed by Argo CD. It has no FluxSubsystem option: Argo CD renders the chart.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: furrow, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/furrow.git
    targetRevision: main
    path: deploy/chart
    helm:
      valuesObject:
        image: {repository: registry.example.com/furrow}
        argo: {mode: companion}
        # Where Flux is installed, put `sources: flux` in place of this.
        crds: {gitRepository: true}
  destination: {server: "https://kubernetes.default.svc", namespace: furrow-system}
  syncPolicy:
    syncOptions: [CreateNamespace=true]
