# No image is published. Build and push one (docs/install.md) and name it here.
image:
  repository: ""
  # Empty means the chart's appVersion. `TAG@sha256:...` pins a digest.
  tag: ""
  pullPolicy: IfNotPresent

# builtin: furrow fetches each GitRepository. flux: it uses the artifacts of Flux's source-controller.
sources: builtin

crds:
  terraform: true
  # auto: install it, unless `sources` is flux or someone else has theirs in the cluster.
  # A renderer that can't see the cluster can't tell: say true or false.
  gitRepository: auto
  # Application and AppProject. auto: install them if argo.mode is standalone, unless the cluster has Argo CD's.
  argo: auto

# For Applications that set FluxSubsystem=true (docs/argo.md).
argo:
  # "off"; companion, beside Argo CD; or standalone, in place of its application controller.
  mode: "off"
  # Where Argo CD's Applications, projects and credentials are. In standalone mode it is made if it is missing.
  namespace: argocd
  # With `sources: flux`, copies Argo CD's credentials to the namespace of a generated GitRepository.
  copyCredentials: false
  # The rest is for standalone mode. How often an Application's repository is polled.
  interval: 2m
  # More kinds that Applications may hold. The controller gets every right to them, in every namespace.
  allowKinds: []
  # - {group: "", kind: Service, resource: services}
  # Makes the project `default`, which allows everything, if Helm sees none.
  defaultProject: true

controller:
  # One leads, and the others stand by.
  replicas: 1
  # auto: RollingUpdate once Helm sees that the running pods elect a leader, and Recreate until then.
  # A renderer that can't see the cluster can't tell: say RollingUpdate when they do (docs/install.md).
  strategy: auto
  # Runs at once.
  concurrent: 4
  # Plans for merge requests at once, besides those runs and runner.max.
  concurrentReviews: 4
  # Lets a Terraform object name a source in another namespace.
  allowCrossNamespaceRefs: false
  # Lets a Terraform object ask for a shell in its runner.
  allowBreakTheGlass: false
  # Holds each object's first plan with changes until it is approved by its id.
  holdFirstApply: false
  # The hosts that tenants' Notifiers and PullRequestPlanners may reach. Empty means any that is not link-local.
  notifierHosts: []
  # The URL of a proxy for both.
  notifierProxy: ""
  # Where else to look for a running tofu-controller or source-controller, besides the release's namespace.
  fluxNamespaces: [flux-system]
  logLevel: info
  # text or json
  logEncoding: text
  extraArgs: []
  # Kubernetes EnvVars.
  env: []
  volumes: []
  volumeMounts: []
  imagePullSecrets: []
  resources:
    requests: {cpu: 50m, memory: 64Mi, ephemeral-storage: 256Mi}
    limits: {memory: 1Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty spreads several replicas over nodes and zones where it can.
  topologySpreadConstraints: []
  priorityClassName: ""

# More controllers, each for the objects with its name in this label (docs/sharding.md).
sharding:
  key: sharding.fluxcd.io/key
  shards: []

runner:
  # Empty means the controller's image. It must hold the same furrow version.
  image: ""
  # What runners dial. Empty means https://furrow.NAMESPACE.svc:9443.
  url: ""
  # How long a runner stays warm after its run.
  idle: 15m
  # How long a runner may take to start.
  creationTimeout: 5m
  # How long a plan and an apply may take, unless their object says. 0s is no limit.
  planTimeout: 1h
  applyTimeout: 12h
  max: 50
  # The account that objects name as serviceAccountName. It is made if any of these is set,
  # unless `create` is false, and it outlives the release.
  serviceAccount:
    # create: true
    # allowedNamespaces: [flux-system]    # and always the release's
    # Empty means tf-runner.
    name: ""
    # Such as eks.amazonaws.com/role-arn.
    annotations: {}
    # Lets it read and write Secrets and Leases in its own namespace.
    role: false
  # For every runner pod; an object's runnerPodTemplate goes on top.
  defaults:
    # For both containers. All six are set, so any ResourceQuota can count them.
    resources:
      requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 1Gi}
      limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 8Gi}
    # [{name: ...}]. The Secrets must be in each Terraform object's namespace.
    imagePullSecrets: []
    imagePullPolicy: IfNotPresent
    labels: {}
    annotations: {}
    tolerations: []
    nodeSelector: {}
    # Name to string.
    env: {}

# The controller downloads each provider of the public registries once, for all runners (docs/providers.md).
providerCache:
  enabled: true
  # Without a volume, a limit on the controller's ephemeral-storage must leave room for this.
  size: 2Gi
  # A Volume without its name, such as {persistentVolumeClaim: {claimName: providers}}. Empty means the pod's emptyDir.
  volume: {}
  # Where a public registry is reached, if not at its own name: {registry.opentofu.org: "https://proxy.example.com/tofu"}
  registries: {}
  # Where else a registry may send the controller. Empty means GitHub and releases.hashicorp.com.
  downloadHosts: []

networkPolicy:
  # Makes the controller's, and those for the namespaces named below, which must exist.
  enabled: false
  # NetworkPolicyPeers that may read /metrics.
  metricsFrom:
    - namespaceSelector: {}
  # NetworkPolicyPeers that may send push hooks, such as your ingress controller or a forge's ipBlock.
  hooksFrom:
    - namespaceSelector: {}
  # Namespaces with Terraform objects. Their runners reach the controller, DNS and runnerEgress, and nothing reaches them.
  runnerNamespaces: []
  # NetworkPolicyEgressRules for registries, modules, backends and clouds.
  runnerEgress:
    - ports: [{port: 443}]
  # Lets the controller reach source-controller and notification-controller there, past Flux's own policies.
  fluxNamespace: ""

monitoring:
  # For the Prometheus Operator. `labels` are those that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# Most of tofu-controller's values are taken too: see docs/migrating.md.
