# Rendered from the chart by `make manifests`. No image is published, so name yours:
#
#   sed 's|registry.invalid/furrow|REGISTRY/furrow|' install.yaml | kubectl apply -f -
#
# Where Flux is installed, add: --selector 'furrow.dev/crd!=gitrepositories'
apiVersion: v1
kind: Namespace
metadata:
  name: furrow-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: furrow/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: furrow
  namespace: "furrow-system"
  labels:
    app.kubernetes.io/name: furrow
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
---
# Source: furrow/templates/runner-defaults.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: furrow-runner-defaults
  namespace: "furrow-system"
  labels:
    app.kubernetes.io/name: furrow
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # For the next upgrade, which must know what this release holds.
    furrow.dev/crds: "terraforms gitrepositories"
data:
  runner-defaults.yaml: |
    annotations: {}
    env: {}
    imagePullPolicy: IfNotPresent
    imagePullSecrets: []
    labels: {}
    nodeSelector: {}
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 8Gi
        memory: 4Gi
      requests:
        cpu: 100m
        ephemeral-storage: 1Gi
        memory: 256Mi
    tolerations: []

---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: gitrepositories
  name: gitrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: GitRepository
    plural: gitrepositories
    shortNames:
    - gitrepo
    singular: gitrepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Git repository to poll and pack into an artifact.
        properties:
          spec:
            description: A Git repository to poll and pack into an artifact.
            properties:
              ignore:
                description: Files to leave out of the artifact, in gitignore syntax.
                type: string
              include:
                description: Other repositories' artifacts to copy into this one.
                items:
                  description: Files taken from another GitRepository.
                  properties:
                    fromPath:
                      description: What to copy. The default is everything.
                      type: string
                    repository:
                      description: The GitRepository to copy from.
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: Where to put it. The default is the repository's
                        name.
                      type: string
                  required:
                  - repository
                  type: object
                type: array
              interval:
                description: How often to poll.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              provider:
                description: Who issues the credentials. `azure` and `aws` are not
                  supported.
                enum:
                - generic
                - aws
                - azure
                - github
                type: string
              proxySecretRef:
                description: A Secret with the `address` of a proxy.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              recurseSubmodules:
                description: Fetches submodules too.
                type: boolean
              ref:
                description: What to check out. The default is the branch `master`.
                properties:
                  branch:
                    description: A branch to follow.
                    type: string
                  commit:
                    description: A commit id.
                    type: string
                  name:
                    description: A full reference, such as `refs/heads/main`.
                    type: string
                  semver:
                    description: A range of versions; the highest tag in it is taken.
                    type: string
                  tag:
                    description: A tag.
                    type: string
                type: object
              secretRef:
                description: A Secret with the credentials, and the authority or host
                  keys to trust.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: The ServiceAccount whose cloud identity is used with
                  `azure` or `aws`.
                type: string
              sparseCheckout:
                description: Packs only these directories.
                items:
                  type: string
                type: array
              suspend:
                description: Stops polling, and keeps the artifact.
                type: boolean
              timeout:
                default: 60s
                description: The time limit of one Git operation.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m))+$
                type: string
              url:
                description: 'The repository''s address: `http://`, `https://` or
                  `ssh://`.'
                pattern: ^(http|https|ssh)://.*$
                type: string
                x-kubernetes-validations:
                - message: write git@host:path as ssh://git@host/path
                  messageExpression: '''write it as ssh://'' + self.replace('':/'',
                    '':'', 1).replace('':'', ''/'', 1)'
                  rule: self.contains('://') || !self.contains(':')
              verify:
                description: Which signatures to check.
                properties:
                  mode:
                    default: HEAD
                    description: Whether the commit, the tag or both must be signed.
                    enum:
                    - head
                    - HEAD
                    - Tag
                    - TagAndHEAD
                    type: string
                  secretRef:
                    description: A Secret with the trusted public keys.
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            required:
            - interval
            - url
            type: object
            x-kubernetes-validations:
            - message: serviceAccountName needs provider 'azure' or 'aws'
              rule: '!has(self.serviceAccountName) || (has(self.provider) && self.provider
                in [''azure'', ''aws''])'
          status:
            default:
              observedGeneration: -1
            description: What was last fetched.
            properties:
              artifact:
                description: The last good artifact.
                properties:
                  digest:
                    description: The digest of the file, as `sha256:<hex>`.
                    pattern: ^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$
                    type: string
                  lastUpdateTime:
                    description: When the file was built.
                    format: date-time
                    type: string
                  metadata:
                    additionalProperties:
                      type: string
                    description: Facts that the source gave about the revision.
                    type: object
                  path:
                    description: Where the file is, relative to the artifact store.
                    type: string
                  revision:
                    description: The reference and commit, as `main@sha1:<id>`.
                    type: string
                  size:
                    description: The length of the file in bytes.
                    format: int64
                    type: integer
                  url:
                    description: Where furrow's controllers can download it.
                    type: string
                required:
                - digest
                - lastUpdateTime
                - path
                - revision
                - url
                type: object
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              includedArtifacts:
                description: The artifacts that `include` copied in.
                items:
                  description: One revision of a source, as a gzipped tar file.
                  properties:
                    digest:
                      description: The digest of the file, as `sha256:<hex>`.
                      pattern: ^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$
                      type: string
                    lastUpdateTime:
                      description: When the file was built.
                      format: date-time
                      type: string
                    metadata:
                      additionalProperties:
                        type: string
                      description: Facts that the source gave about the revision.
                      type: object
                    path:
                      description: Where the file is, relative to the artifact store.
                      type: string
                    revision:
                      description: The reference and commit, as `main@sha1:<id>`.
                      type: string
                    size:
                      description: The length of the file in bytes.
                      format: int64
                      type: integer
                    url:
                      description: Where furrow's controllers can download it.
                      type: string
                  required:
                  - digest
                  - lastUpdateTime
                  - path
                  - revision
                  - url
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last reconcile request that was served.
                type: string
              observedGeneration:
                description: The last generation that succeeded or stalled.
                format: int64
                type: integer
              observedIgnore:
                description: The `ignore` that the artifact was built with.
                type: string
              observedInclude:
                description: The `include` that the artifact was built with.
                items:
                  description: Files taken from another GitRepository.
                  properties:
                    fromPath:
                      description: What to copy. The default is everything.
                      type: string
                    repository:
                      description: The GitRepository to copy from.
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: Where to put it. The default is the repository's
                        name.
                      type: string
                  required:
                  - repository
                  type: object
                type: array
              observedRecurseSubmodules:
                description: The `recurseSubmodules` that the artifact was built with.
                type: boolean
              observedSparseCheckout:
                description: The `sparseCheckout` that the artifact was built with.
                items:
                  type: string
                type: array
              sourceVerificationMode:
                description: Which signatures were checked for the artifact.
                type: string
            type: object
        required:
        - spec
        title: GitRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: terraforms
  name: terraforms.infra.contrib.fluxcd.io
spec:
  group: infra.contrib.fluxcd.io
  names:
    kind: Terraform
    plural: terraforms
    shortNames:
    - tf
    singular: terraform
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    deprecationWarning: v1alpha1 Terraform is deprecated, upgrade to v1alpha2
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An OpenTofu or Terraform module that is kept applied.
        properties:
          spec:
            description: A module to plan and apply.
            properties:
              alwaysCleanupRunnerPod:
                description: Ends the runner after each run, where it would otherwise
                  stay warm.
                type: boolean
              applyTimeout:
                description: How long an apply may take. The default is the controller's
                  `--apply-timeout`; `0s` is no limit.
                type: string
              approvePlan:
                description: |-
                  `auto` applies every plan; a plan's id applies that plan; empty or `manual` waits;
                  `disable` only checks for drift.
                type: string
              backendConfig:
                description: Where state is kept. The default is the Secret `tfstate-default-<name>`.
                properties:
                  configPath:
                    description: A kubeconfig file in the runner.
                    type: string
                  customConfiguration:
                    description: HCL to put inside the `terraform` block.
                    type: string
                  disable:
                    description: Uses the module's own backend.
                    type: boolean
                  inClusterConfig:
                    description: Reaches the cluster with the runner's ServiceAccount.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the state Secret.
                    type: object
                  secretSuffix:
                    description: The end of the state Secret's name.
                    type: string
                type: object
              backendConfigsFrom:
                description: Backend settings from Secrets and ConfigMaps.
                items:
                  description: A Secret or ConfigMap whose keys are backend settings.
                  properties:
                    keys:
                      description: Which keys. The default is all.
                      items:
                        type: string
                      type: array
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Carries on if the object is missing.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                type: array
              branchPlanner:
                description: Settings for plans on merge requests.
                properties:
                  enablePathScope:
                    description: 'Has no effect: a request is planned only if it changes
                      the object''s inputs.'
                    type: boolean
                type: object
              breakTheGlass:
                description: Pauses the runner so that a person can work in it.
                type: boolean
              cliConfigSecretRef:
                description: A Secret with the CLI's configuration file.
                properties:
                  name:
                    description: name is unique within a namespace to reference a
                      secret resource.
                    type: string
                  namespace:
                    description: namespace defines the space within which the secret
                      name must be unique.
                    type: string
                type: object
              cloud:
                description: Keeps state in a service that speaks the `cloud` protocol.
                properties:
                  hostname:
                    type: string
                  organization:
                    type: string
                  token:
                    type: string
                  workspaces:
                    description: Which workspaces of the organization to use.
                    properties:
                      name:
                        type: string
                      tags:
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - organization
                - workspaces
                type: object
              dependsOn:
                description: Objects that must be ready first.
                items:
                  description: Another Terraform object.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              destroy:
                description: Plans to destroy everything. The plan needs the usual
                  approval.
                type: boolean
              destroyResourcesOnDeletion:
                default: false
                description: Destroys the resources when this object is deleted.
                type: boolean
              disableDriftDetection:
                default: false
                description: Turns checks for drift off.
                type: boolean
              driftSchedule:
                description: When to check for drift, in place of `interval`.
                properties:
                  cron:
                    description: Five fields, as in a CronJob.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write five fields (minute, hour, day, month, weekday)
                        or a word such as @daily, and a time zone in timeZone
                      rule: self.matches(r'^\s*(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|[-*?,/0-9A-Za-z]+(\s+[-*?,/0-9A-Za-z]+){4})\s*$')
                  timeZone:
                    description: Such as `Europe/Berlin`. The default is UTC.
                    maxLength: 64
                    pattern: ^([A-Za-z][-+/_A-Za-z0-9]*)?$
                    type: string
                required:
                - cron
                type: object
              enableInventory:
                description: Lists the resources in the status.
                type: boolean
              enterprise:
                description: Reserved.
                x-kubernetes-preserve-unknown-fields: true
              fileMappings:
                description: Files to write from Secrets before a run.
                items:
                  description: A file written from a Secret.
                  properties:
                    location:
                      description: What `path` is relative to.
                      enum:
                      - home
                      - workspace
                      type: string
                    path:
                      pattern: ^(.?[/_a-zA-Z0-9]{1,})*$
                      type: string
                    secretRef:
                      description: One key of a Secret in the same namespace.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - location
                  - path
                  - secretRef
                  type: object
                type: array
              force:
                default: false
                description: Applies without approval.
                type: boolean
              healthChecks:
                description: Checks to run after an apply.
                items:
                  description: A check that something answers after an apply.
                  properties:
                    address:
                      description: The `host:port` that a `tcp` check connects to.
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    timeout:
                      default: 20s
                      type: string
                    type:
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      description: What an `http` check gets.
                      type: string
                  required:
                  - name
                  - type
                  type: object
                type: array
              holdDestructive:
                description: A plan that destroys or replaces a resource needs approval
                  by its id, even under `auto`.
                type: boolean
              interval:
                description: The time between checks for drift, such as `10m`.
                type: string
              maxRetryInterval:
                description: The longest wait under `ExponentialBackoff`.
                type: string
              parallelism:
                default: 0
                description: How many operations an apply runs at once. 0 is the CLI's
                  default.
                format: int32
                type: integer
              path:
                description: The module's folder in the source. The default is its
                  root.
                type: string
              plan:
                description: Settings for `plan`.
                properties:
                  lock:
                    description: Whether a plan takes the state's lock.
                    type: boolean
                type: object
              planOnly:
                description: Plans, and never applies.
                type: boolean
              planTimeout:
                description: How long a plan may take. The default is the controller's
                  `--plan-timeout`; `0s` is no limit.
                type: string
              readInputsFromSecrets:
                description: Data for templates in `values`.
                items:
                  description: A Secret that templates can read.
                  properties:
                    as:
                      description: Its name in templates.
                      type: string
                    name:
                      type: string
                  required:
                  - as
                  - name
                  type: object
                type: array
              refreshBeforeApply:
                default: false
                description: Refreshes before an apply.
                type: boolean
              remediation:
                description: A limit on retries.
                properties:
                  retries:
                    description: How many failures to retry. A negative number means
                      no limit.
                    format: int64
                    type: integer
                type: object
              retryInterval:
                description: The wait after a failure. The default is `15s`.
                type: string
              retryStrategy:
                default: StaticInterval
                description: Whether that wait grows with each failure.
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                description: Additions to the runner pod.
                properties:
                  metadata:
                    description: Labels and annotations for the runner pod.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: Settings of the runner pod and its main container.
                    properties:
                      affinity:
                        description: Where the pod may be scheduled.
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      env:
                        description: Environment variables, which the CLI inherits.
                        items:
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              properties:
                                configMapKeyRef:
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  type: object
                                fieldRef:
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                  type: object
                                fileKeyRef:
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                  type: object
                                resourceFieldRef:
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                  type: object
                                secretKeyRef:
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        description: Secrets and ConfigMaps whose keys become environment
                          variables.
                        items:
                          properties:
                            configMapRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                            prefix:
                              type: string
                            secretRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        description: Entries for the pod's hosts file.
                        items:
                          properties:
                            hostnames:
                              items:
                                type: string
                              type: array
                            ip:
                              type: string
                          required:
                          - ip
                          type: object
                        type: array
                      image:
                        description: Any image with `terraform` or `tofu` on its PATH.
                        type: string
                      initContainers:
                        description: Run after furrow's own.
                        items:
                          properties:
                            args:
                              items:
                                type: string
                              type: array
                            command:
                              items:
                                type: string
                              type: array
                            env:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        type: object
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      fileKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          volumeName:
                                            type: string
                                        required:
                                        - key
                                        - path
                                        - volumeName
                                        type: object
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                type: object
                              type: array
                            image:
                              type: string
                            imagePullPolicy:
                              type: string
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                stopSignal:
                                  type: string
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            name:
                              type: string
                            ports:
                              items:
                                properties:
                                  containerPort:
                                    format: int32
                                    type: integer
                                  hostIP:
                                    type: string
                                  hostPort:
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  protocol:
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName:
                                    type: string
                                  restartPolicy:
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                            resources:
                              properties:
                                claims:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      request:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                limits:
                                  additionalProperties:
                                    x-kubernetes-int-or-string: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                            restartPolicy:
                              type: string
                            restartPolicyRules:
                              items:
                                properties:
                                  action:
                                    type: string
                                  exitCodes:
                                    properties:
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          format: int32
                                          type: integer
                                        type: array
                                    required:
                                    - operator
                                    type: object
                                required:
                                - action
                                type: object
                              type: array
                            securityContext:
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            stdin:
                              type: boolean
                            stdinOnce:
                              type: boolean
                            terminationMessagePath:
                              type: string
                            terminationMessagePolicy:
                              type: string
                            tty:
                              type: boolean
                            volumeDevices:
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              items:
                                properties:
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              type: array
                            workingDir:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        type: object
                      priorityClassName:
                        type: string
                      resources:
                        description: Replaces the installation's default for each
                          resource that it names.
                        properties:
                          claims:
                            items:
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      securityContext:
                        description: Replaces the default whole.
                        properties:
                          allowPrivilegeEscalation:
                            type: boolean
                          appArmorProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          capabilities:
                            properties:
                              add:
                                items:
                                  type: string
                                type: array
                              drop:
                                items:
                                  type: string
                                type: array
                            type: object
                          privileged:
                            type: boolean
                          procMount:
                            type: string
                          readOnlyRootFilesystem:
                            type: boolean
                          runAsGroup:
                            format: int64
                            type: integer
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            format: int64
                            type: integer
                          seLinuxOptions:
                            properties:
                              level:
                                type: string
                              role:
                                type: string
                              type:
                                type: string
                              user:
                                type: string
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                            type: object
                        type: object
                      tolerations:
                        description: Added to the installation's defaults.
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              format: int64
                              type: integer
                            value:
                              type: string
                          type: object
                        type: array
                      volumeMounts:
                        description: Added to the main container.
                        items:
                          properties:
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            name:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                          type: object
                        type: array
                      volumes:
                        description: Added to the pod.
                        items:
                          properties:
                            awsElasticBlockStore:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            azureDisk:
                              properties:
                                cachingMode:
                                  type: string
                                diskName:
                                  type: string
                                diskURI:
                                  type: string
                                fsType:
                                  type: string
                                kind:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - diskName
                              - diskURI
                              type: object
                            azureFile:
                              properties:
                                readOnly:
                                  type: boolean
                                secretName:
                                  type: string
                                shareName:
                                  type: string
                              required:
                              - secretName
                              - shareName
                              type: object
                            cephfs:
                              properties:
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretFile:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                user:
                                  type: string
                              required:
                              - monitors
                              type: object
                            cinder:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            configMap:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                            csi:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                nodePublishSecretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                readOnly:
                                  type: boolean
                                volumeAttributes:
                                  additionalProperties:
                                    type: string
                                  type: object
                              required:
                              - driver
                              type: object
                            downwardAPI:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                    required:
                                    - path
                                    type: object
                                  type: array
                              type: object
                            emptyDir:
                              properties:
                                medium:
                                  type: string
                                sizeLimit:
                                  x-kubernetes-int-or-string: true
                              type: object
                            ephemeral:
                              properties:
                                volumeClaimTemplate:
                                  properties:
                                    metadata:
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        creationTimestamp:
                                          format: date-time
                                          type: string
                                        deletionGracePeriodSeconds:
                                          format: int64
                                          type: integer
                                        deletionTimestamp:
                                          format: date-time
                                          type: string
                                        finalizers:
                                          items:
                                            type: string
                                          type: array
                                        generateName:
                                          type: string
                                        generation:
                                          format: int64
                                          type: integer
                                        labels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        managedFields:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              fieldsType:
                                                type: string
                                              fieldsV1:
                                                type: object
                                              manager:
                                                type: string
                                              operation:
                                                type: string
                                              subresource:
                                                type: string
                                              time:
                                                format: date-time
                                                type: string
                                            type: object
                                          type: array
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        ownerReferences:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              blockOwnerDeletion:
                                                type: boolean
                                              controller:
                                                type: boolean
                                              kind:
                                                type: string
                                              name:
                                                type: string
                                              uid:
                                                type: string
                                            required:
                                            - apiVersion
                                            - kind
                                            - name
                                            - uid
                                            type: object
                                          type: array
                                        resourceVersion:
                                          type: string
                                        selfLink:
                                          type: string
                                        uid:
                                          type: string
                                      type: object
                                    spec:
                                      properties:
                                        accessModes:
                                          items:
                                            type: string
                                          type: array
                                        dataSource:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        dataSourceRef:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        selector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        storageClassName:
                                          type: string
                                        volumeAttributesClassName:
                                          type: string
                                        volumeMode:
                                          type: string
                                        volumeName:
                                          type: string
                                      type: object
                                  required:
                                  - spec
                                  type: object
                              type: object
                            fc:
                              properties:
                                fsType:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                targetWWNs:
                                  items:
                                    type: string
                                  type: array
                                wwids:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            flexVolume:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                options:
                                  additionalProperties:
                                    type: string
                                  type: object
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                              required:
                              - driver
                              type: object
                            flocker:
                              properties:
                                datasetName:
                                  type: string
                                datasetUUID:
                                  type: string
                              type: object
                            gcePersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                pdName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - pdName
                              type: object
                            gitRepo:
                              properties:
                                directory:
                                  type: string
                                repository:
                                  type: string
                                revision:
                                  type: string
                              required:
                              - repository
                              type: object
                            glusterfs:
                              properties:
                                endpoints:
                                  type: string
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - endpoints
                              - path
                              type: object
                            hostPath:
                              properties:
                                path:
                                  type: string
                                type:
                                  type: string
                              required:
                              - path
                              type: object
                            image:
                              properties:
                                pullPolicy:
                                  type: string
                                reference:
                                  type: string
                              type: object
                            iscsi:
                              properties:
                                chapAuthDiscovery:
                                  type: boolean
                                chapAuthSession:
                                  type: boolean
                                fsType:
                                  type: string
                                initiatorName:
                                  type: string
                                iqn:
                                  type: string
                                iscsiInterface:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                portals:
                                  items:
                                    type: string
                                  type: array
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                targetPortal:
                                  type: string
                              required:
                              - iqn
                              - lun
                              - targetPortal
                              type: object
                            name:
                              type: string
                            nfs:
                              properties:
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                server:
                                  type: string
                              required:
                              - path
                              - server
                              type: object
                            persistentVolumeClaim:
                              properties:
                                claimName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - claimName
                              type: object
                            photonPersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                pdID:
                                  type: string
                              required:
                              - pdID
                              type: object
                            portworxVolume:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            projected:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                sources:
                                  items:
                                    properties:
                                      clusterTrustBundle:
                                        properties:
                                          labelSelector:
                                            properties:
                                              matchExpressions:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                              matchLabels:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                            type: object
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          signerName:
                                            type: string
                                        required:
                                        - path
                                        type: object
                                      configMap:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        type: object
                                      downwardAPI:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                fieldRef:
                                                  properties:
                                                    apiVersion:
                                                      type: string
                                                    fieldPath:
                                                      type: string
                                                  required:
                                                  - fieldPath
                                                  type: object
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                                resourceFieldRef:
                                                  properties:
                                                    containerName:
                                                      type: string
                                                    divisor:
                                                      x-kubernetes-int-or-string: true
                                                    resource:
                                                      type: string
                                                  required:
                                                  - resource
                                                  type: object
                                              required:
                                              - path
                                              type: object
                                            type: array
                                        type: object
                                      podCertificate:
                                        properties:
                                          certificateChainPath:
                                            type: string
                                          credentialBundlePath:
                                            type: string
                                          keyPath:
                                            type: string
                                          keyType:
                                            type: string
                                          maxExpirationSeconds:
                                            format: int32
                                            type: integer
                                          signerName:
                                            type: string
                                          userAnnotations:
                                            additionalProperties:
                                              type: string
                                            type: object
                                        required:
                                        - keyType
                                        - signerName
                                        type: object
                                      secret:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        type: object
                                      serviceAccountToken:
                                        properties:
                                          audience:
                                            type: string
                                          expirationSeconds:
                                            format: int64
                                            type: integer
                                          path:
                                            type: string
                                        required:
                                        - path
                                        type: object
                                    type: object
                                  type: array
                              type: object
                            quobyte:
                              properties:
                                group:
                                  type: string
                                readOnly:
                                  type: boolean
                                registry:
                                  type: string
                                tenant:
                                  type: string
                                user:
                                  type: string
                                volume:
                                  type: string
                              required:
                              - registry
                              - volume
                              type: object
                            rbd:
                              properties:
                                fsType:
                                  type: string
                                image:
                                  type: string
                                keyring:
                                  type: string
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                pool:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                user:
                                  type: string
                              required:
                              - image
                              - monitors
                              type: object
                            scaleIO:
                              properties:
                                fsType:
                                  type: string
                                gateway:
                                  type: string
                                protectionDomain:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                sslEnabled:
                                  type: boolean
                                storageMode:
                                  type: string
                                storagePool:
                                  type: string
                                system:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - gateway
                              - secretRef
                              - system
                              type: object
                            secret:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                optional:
                                  type: boolean
                                secretName:
                                  type: string
                              type: object
                            storageos:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                volumeName:
                                  type: string
                                volumeNamespace:
                                  type: string
                              type: object
                            vsphereVolume:
                              properties:
                                fsType:
                                  type: string
                                storagePolicyID:
                                  type: string
                                storagePolicyName:
                                  type: string
                                volumePath:
                                  type: string
                              required:
                              - volumePath
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                default: 30
                description: How long a stopped runner has to save its state.
                format: int64
                type: integer
              serviceAccountName:
                default: tf-runner
                description: The runner pod's ServiceAccount.
                type: string
              sourceRef:
                description: Where the code comes from.
                properties:
                  apiVersion:
                    description: Any version of `source.toolkit.fluxcd.io`; they all
                      name the same object.
                    type: string
                  kind:
                    enum:
                    - GitRepository
                    - Bucket
                    - OCIRepository
                    - ExternalArtifact
                    type: string
                  name:
                    type: string
                  namespace:
                    description: Another namespace needs the controller's `--allow-cross-namespace-refs`.
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                default: none
                description: Also stores each plan as text or JSON.
                enum:
                - none
                - json
                - human
                type: string
              suspend:
                description: Starts no more runs. An apply in progress finishes.
                type: boolean
              targets:
                description: Limits runs to these addresses.
                items:
                  type: string
                type: array
              tfVarsFiles:
                description: Variable files, relative to the source's root.
                items:
                  type: string
                type: array
              tfstate:
                description: What to do about the state's lock.
                properties:
                  forceUnlock:
                    default: "no"
                    description: 'Whether to break a lock: `yes` breaks the one in
                      `lockIdentifier`, `auto` any.'
                    enum:
                    - "yes"
                    - "no"
                    - auto
                    type: string
                  lockIdentifier:
                    description: The id of the lock to break.
                    type: string
                  lockTimeout:
                    default: 0s
                    description: How long a plan waits for the lock.
                    type: string
                type: object
              upgradeOnInit:
                default: true
                description: Lets `init` move to the newest allowed providers and
                  modules.
                type: boolean
              values:
                description: The value of the variable `values`.
                x-kubernetes-preserve-unknown-fields: true
              vars:
                description: Input variables. A later entry replaces an earlier one
                  of the same name.
                items:
                  description: One input variable.
                  properties:
                    name:
                      type: string
                    value:
                      description: Any JSON. Left out, the variable is null.
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: Where to read the value.
                      properties:
                        configMapKeyRef:
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              type: boolean
                          required:
                          - key
                          type: object
                        fieldRef:
                          properties:
                            apiVersion:
                              type: string
                            fieldPath:
                              type: string
                          required:
                          - fieldPath
                          type: object
                        fileKeyRef:
                          properties:
                            key:
                              type: string
                            optional:
                              type: boolean
                            path:
                              type: string
                            volumeName:
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                        resourceFieldRef:
                          properties:
                            containerName:
                              type: string
                            divisor:
                              x-kubernetes-int-or-string: true
                            resource:
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              type: boolean
                          required:
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              varsFrom:
                description: Input variables from Secrets and ConfigMaps.
                items:
                  description: A Secret or ConfigMap whose keys are variables.
                  properties:
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Carries on if the object is missing.
                      type: boolean
                    varsKeys:
                      description: Which keys, each as `key` or `key:variable`. The
                        default is all.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                type: array
              webhooks:
                description: Services that can reject a plan.
                items:
                  description: A service that is sent each plan and can reject it.
                  properties:
                    enabled:
                      default: true
                      type: boolean
                    errorMessageTemplate:
                      description: A template over the reply that says why the plan
                        was rejected.
                      type: string
                    payloadType:
                      default: SpecAndPlan
                      description: '`SpecAndPlan`, `SpecOnly` or `PlanOnly`.'
                      type: string
                    stage:
                      default: post-planning
                      enum:
                      - post-planning
                      type: string
                    testExpression:
                      description: A template over the reply that gives `true` to
                        pass the plan.
                      type: string
                    url:
                      type: string
                  required:
                  - stage
                  - testExpression
                  - url
                  type: object
                type: array
              workspace:
                default: default
                description: The CLI's workspace.
                type: string
              writeOutputsToSecret:
                description: Copies the module's outputs into a Secret.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  name:
                    type: string
                  outputs:
                    description: Which outputs, each as `name` or `name:key`. The
                      default is all.
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - interval
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: What was last planned and applied.
            properties:
              availableOutputs:
                description: The names of the module's outputs.
                items:
                  type: string
                type: array
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              drift:
                description: How the infrastructure differs from code that it once
                  matched.
                properties:
                  omitted:
                    description: How many more resources have drifted than are listed.
                    format: int64
                    type: integer
                  resources:
                    items:
                      properties:
                        action:
                          type: string
                        address:
                          type: string
                        attributes:
                          items:
                            type: string
                          type: array
                      required:
                      - action
                      - address
                      type: object
                    type: array
                  since:
                    description: When it was first found.
                    format: date-time
                    type: string
                required:
                - resources
                type: object
              inventory:
                description: The resources in the state.
                properties:
                  entries:
                    items:
                      description: One resource in the state.
                      properties:
                        id:
                          type: string
                        "n":
                          type: string
                        t:
                          type: string
                      required:
                      - id
                      - "n"
                      - t
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAppliedByDriftDetectionAt:
                description: When drift was last repaired.
                format: date-time
                type: string
              lastAppliedRevision:
                description: The last revision that was applied.
                type: string
              lastAttemptedRevision:
                description: The last revision that was worked on, whatever the result.
                type: string
              lastCheckAt:
                description: The end of the last plan or check.
                format: date-time
                type: string
              lastCheckDigest:
                description: Stands for the inputs and the state that it was of, so
                  that a restart need not repeat it.
                type: string
              lastDriftDetectedAt:
                description: When drift was last found.
                format: date-time
                type: string
              lastHandledReconcileAt:
                description: The last reconcile request that was served.
                type: string
              lastPlanAt:
                description: The end of the last plan, checks that found nothing aside.
                format: date-time
                type: string
              lastPlannedGeneration:
                description: The last generation that was planned.
                format: int64
                type: integer
              lastPlannedRevision:
                description: The last revision that was planned.
                type: string
              lastSuccessfulReconcileAt:
                description: The end of the last run that did not fail.
                format: date-time
                type: string
              lock:
                description: Locks on the state that others hold.
                properties:
                  lastApplied:
                    description: The id of the one before it.
                    type: string
                  pending:
                    description: The id of the lock that is being waited for.
                    type: string
                type: object
              observedGeneration:
                description: The generation that the conditions speak of.
                format: int64
                type: integer
              plan:
                description: The waiting plan, and the last one applied.
                properties:
                  hold:
                    description: Why a plan needs approval by its id, even under `auto`.
                    properties:
                      message:
                        type: string
                      reason:
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  isDestroyPlan:
                    description: The plan destroys everything.
                    type: boolean
                  isDriftDetectionPlan:
                    description: The plan repairs drift.
                    type: boolean
                  lastApplied:
                    description: The id of the last plan that was applied.
                    type: string
                  pending:
                    description: The id of the plan that waits to be applied.
                    type: string
                  summary:
                    description: How many resources the plan touches. A replacement
                      counts as one added and one destroyed.
                    properties:
                      add:
                        format: int64
                        type: integer
                      change:
                        format: int64
                        type: integer
                      destroy:
                        format: int64
                        type: integer
                      forget:
                        format: int64
                        type: integer
                      import:
                        format: int64
                        type: integer
                      move:
                        format: int64
                        type: integer
                    required:
                    - add
                    - change
                    - destroy
                    - forget
                    - import
                    - move
                    type: object
                type: object
              reconciliationFailures:
                description: Failed runs since the last success, revision or generation.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Terraform
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: An OpenTofu or Terraform module that is kept applied.
        properties:
          spec:
            description: A module to plan and apply.
            properties:
              alwaysCleanupRunnerPod:
                description: Ends the runner after each run, where it would otherwise
                  stay warm.
                type: boolean
              applyTimeout:
                description: How long an apply may take. The default is the controller's
                  `--apply-timeout`; `0s` is no limit.
                type: string
              approvePlan:
                description: |-
                  `auto` applies every plan; a plan's id applies that plan; empty or `manual` waits;
                  `disable` only checks for drift.
                type: string
              backendConfig:
                description: Where state is kept. The default is the Secret `tfstate-default-<name>`.
                properties:
                  configPath:
                    description: A kubeconfig file in the runner.
                    type: string
                  customConfiguration:
                    description: HCL to put inside the `terraform` block.
                    type: string
                  disable:
                    description: Uses the module's own backend.
                    type: boolean
                  inClusterConfig:
                    description: Reaches the cluster with the runner's ServiceAccount.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the state Secret.
                    type: object
                  secretSuffix:
                    description: The end of the state Secret's name.
                    type: string
                type: object
              backendConfigsFrom:
                description: Backend settings from Secrets and ConfigMaps.
                items:
                  description: A Secret or ConfigMap whose keys are backend settings.
                  properties:
                    keys:
                      description: Which keys. The default is all.
                      items:
                        type: string
                      type: array
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Carries on if the object is missing.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                type: array
              branchPlanner:
                description: Settings for plans on merge requests.
                properties:
                  enablePathScope:
                    description: 'Has no effect: a request is planned only if it changes
                      the object''s inputs.'
                    type: boolean
                type: object
              breakTheGlass:
                description: Pauses the runner so that a person can work in it.
                type: boolean
              cliConfigSecretRef:
                description: A Secret with the CLI's configuration file.
                properties:
                  name:
                    description: name is unique within a namespace to reference a
                      secret resource.
                    type: string
                  namespace:
                    description: namespace defines the space within which the secret
                      name must be unique.
                    type: string
                type: object
              cloud:
                description: Keeps state in a service that speaks the `cloud` protocol.
                properties:
                  hostname:
                    type: string
                  organization:
                    type: string
                  token:
                    type: string
                  workspaces:
                    description: Which workspaces of the organization to use.
                    properties:
                      name:
                        type: string
                      tags:
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - organization
                - workspaces
                type: object
              dependsOn:
                description: Objects that must be ready first.
                items:
                  description: Another Terraform object.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              destroy:
                description: Plans to destroy everything. The plan needs the usual
                  approval.
                type: boolean
              destroyResourcesOnDeletion:
                default: false
                description: Destroys the resources when this object is deleted.
                type: boolean
              disableDriftDetection:
                default: false
                description: Turns checks for drift off.
                type: boolean
              driftSchedule:
                description: When to check for drift, in place of `interval`.
                properties:
                  cron:
                    description: Five fields, as in a CronJob.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write five fields (minute, hour, day, month, weekday)
                        or a word such as @daily, and a time zone in timeZone
                      rule: self.matches(r'^\s*(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|[-*?,/0-9A-Za-z]+(\s+[-*?,/0-9A-Za-z]+){4})\s*$')
                  timeZone:
                    description: Such as `Europe/Berlin`. The default is UTC.
                    maxLength: 64
                    pattern: ^([A-Za-z][-+/_A-Za-z0-9]*)?$
                    type: string
                required:
                - cron
                type: object
              enableInventory:
                description: Lists the resources in the status.
                type: boolean
              enterprise:
                description: Reserved.
                x-kubernetes-preserve-unknown-fields: true
              fileMappings:
                description: Files to write from Secrets before a run.
                items:
                  description: A file written from a Secret.
                  properties:
                    location:
                      description: What `path` is relative to.
                      enum:
                      - home
                      - workspace
                      type: string
                    path:
                      pattern: ^(.?[/_a-zA-Z0-9]{1,})*$
                      type: string
                    secretRef:
                      description: One key of a Secret in the same namespace.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - location
                  - path
                  - secretRef
                  type: object
                type: array
              force:
                default: false
                description: Applies without approval.
                type: boolean
              healthChecks:
                description: Checks to run after an apply.
                items:
                  description: A check that something answers after an apply.
                  properties:
                    address:
                      description: The `host:port` that a `tcp` check connects to.
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    timeout:
                      default: 20s
                      type: string
                    type:
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      description: What an `http` check gets.
                      type: string
                  required:
                  - name
                  - type
                  type: object
                type: array
              holdDestructive:
                description: A plan that destroys or replaces a resource needs approval
                  by its id, even under `auto`.
                type: boolean
              interval:
                description: The time between checks for drift, such as `10m`.
                type: string
              maxRetryInterval:
                description: The longest wait under `ExponentialBackoff`.
                type: string
              parallelism:
                default: 0
                description: How many operations an apply runs at once. 0 is the CLI's
                  default.
                format: int32
                type: integer
              path:
                description: The module's folder in the source. The default is its
                  root.
                type: string
              plan:
                description: Settings for `plan`.
                properties:
                  lock:
                    description: Whether a plan takes the state's lock.
                    type: boolean
                type: object
              planOnly:
                description: Plans, and never applies.
                type: boolean
              planTimeout:
                description: How long a plan may take. The default is the controller's
                  `--plan-timeout`; `0s` is no limit.
                type: string
              readInputsFromSecrets:
                description: Data for templates in `values`.
                items:
                  description: A Secret that templates can read.
                  properties:
                    as:
                      description: Its name in templates.
                      type: string
                    name:
                      type: string
                  required:
                  - as
                  - name
                  type: object
                type: array
              refreshBeforeApply:
                default: false
                description: Refreshes before an apply.
                type: boolean
              remediation:
                description: A limit on retries.
                properties:
                  retries:
                    description: How many failures to retry. A negative number means
                      no limit.
                    format: int64
                    type: integer
                type: object
              retryInterval:
                description: The wait after a failure. The default is `15s`.
                type: string
              retryStrategy:
                default: StaticInterval
                description: Whether that wait grows with each failure.
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                description: Additions to the runner pod.
                properties:
                  metadata:
                    description: Labels and annotations for the runner pod.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: Settings of the runner pod and its main container.
                    properties:
                      affinity:
                        description: Where the pod may be scheduled.
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      env:
                        description: Environment variables, which the CLI inherits.
                        items:
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              properties:
                                configMapKeyRef:
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  type: object
                                fieldRef:
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                  type: object
                                fileKeyRef:
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                  type: object
                                resourceFieldRef:
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                  type: object
                                secretKeyRef:
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        description: Secrets and ConfigMaps whose keys become environment
                          variables.
                        items:
                          properties:
                            configMapRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                            prefix:
                              type: string
                            secretRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        description: Entries for the pod's hosts file.
                        items:
                          properties:
                            hostnames:
                              items:
                                type: string
                              type: array
                            ip:
                              type: string
                          required:
                          - ip
                          type: object
                        type: array
                      image:
                        description: Any image with `terraform` or `tofu` on its PATH.
                        type: string
                      initContainers:
                        description: Run after furrow's own.
                        items:
                          properties:
                            args:
                              items:
                                type: string
                              type: array
                            command:
                              items:
                                type: string
                              type: array
                            env:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        type: object
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      fileKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          volumeName:
                                            type: string
                                        required:
                                        - key
                                        - path
                                        - volumeName
                                        type: object
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                type: object
                              type: array
                            image:
                              type: string
                            imagePullPolicy:
                              type: string
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                stopSignal:
                                  type: string
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            name:
                              type: string
                            ports:
                              items:
                                properties:
                                  containerPort:
                                    format: int32
                                    type: integer
                                  hostIP:
                                    type: string
                                  hostPort:
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  protocol:
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName:
                                    type: string
                                  restartPolicy:
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                            resources:
                              properties:
                                claims:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      request:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                limits:
                                  additionalProperties:
                                    x-kubernetes-int-or-string: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                            restartPolicy:
                              type: string
                            restartPolicyRules:
                              items:
                                properties:
                                  action:
                                    type: string
                                  exitCodes:
                                    properties:
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          format: int32
                                          type: integer
                                        type: array
                                    required:
                                    - operator
                                    type: object
                                required:
                                - action
                                type: object
                              type: array
                            securityContext:
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            stdin:
                              type: boolean
                            stdinOnce:
                              type: boolean
                            terminationMessagePath:
                              type: string
                            terminationMessagePolicy:
                              type: string
                            tty:
                              type: boolean
                            volumeDevices:
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              items:
                                properties:
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              type: array
                            workingDir:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        type: object
                      priorityClassName:
                        type: string
                      resources:
                        description: Replaces the installation's default for each
                          resource that it names.
                        properties:
                          claims:
                            items:
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      securityContext:
                        description: Replaces the default whole.
                        properties:
                          allowPrivilegeEscalation:
                            type: boolean
                          appArmorProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          capabilities:
                            properties:
                              add:
                                items:
                                  type: string
                                type: array
                              drop:
                                items:
                                  type: string
                                type: array
                            type: object
                          privileged:
                            type: boolean
                          procMount:
                            type: string
                          readOnlyRootFilesystem:
                            type: boolean
                          runAsGroup:
                            format: int64
                            type: integer
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            format: int64
                            type: integer
                          seLinuxOptions:
                            properties:
                              level:
                                type: string
                              role:
                                type: string
                              type:
                                type: string
                              user:
                                type: string
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                            type: object
                        type: object
                      tolerations:
                        description: Added to the installation's defaults.
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              format: int64
                              type: integer
                            value:
                              type: string
                          type: object
                        type: array
                      volumeMounts:
                        description: Added to the main container.
                        items:
                          properties:
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            name:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                          type: object
                        type: array
                      volumes:
                        description: Added to the pod.
                        items:
                          properties:
                            awsElasticBlockStore:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            azureDisk:
                              properties:
                                cachingMode:
                                  type: string
                                diskName:
                                  type: string
                                diskURI:
                                  type: string
                                fsType:
                                  type: string
                                kind:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - diskName
                              - diskURI
                              type: object
                            azureFile:
                              properties:
                                readOnly:
                                  type: boolean
                                secretName:
                                  type: string
                                shareName:
                                  type: string
                              required:
                              - secretName
                              - shareName
                              type: object
                            cephfs:
                              properties:
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretFile:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                user:
                                  type: string
                              required:
                              - monitors
                              type: object
                            cinder:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            configMap:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                            csi:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                nodePublishSecretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                readOnly:
                                  type: boolean
                                volumeAttributes:
                                  additionalProperties:
                                    type: string
                                  type: object
                              required:
                              - driver
                              type: object
                            downwardAPI:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                    required:
                                    - path
                                    type: object
                                  type: array
                              type: object
                            emptyDir:
                              properties:
                                medium:
                                  type: string
                                sizeLimit:
                                  x-kubernetes-int-or-string: true
                              type: object
                            ephemeral:
                              properties:
                                volumeClaimTemplate:
                                  properties:
                                    metadata:
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        creationTimestamp:
                                          format: date-time
                                          type: string
                                        deletionGracePeriodSeconds:
                                          format: int64
                                          type: integer
                                        deletionTimestamp:
                                          format: date-time
                                          type: string
                                        finalizers:
                                          items:
                                            type: string
                                          type: array
                                        generateName:
                                          type: string
                                        generation:
                                          format: int64
                                          type: integer
                                        labels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        managedFields:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              fieldsType:
                                                type: string
                                              fieldsV1:
                                                type: object
                                              manager:
                                                type: string
                                              operation:
                                                type: string
                                              subresource:
                                                type: string
                                              time:
                                                format: date-time
                                                type: string
                                            type: object
                                          type: array
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        ownerReferences:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              blockOwnerDeletion:
                                                type: boolean
                                              controller:
                                                type: boolean
                                              kind:
                                                type: string
                                              name:
                                                type: string
                                              uid:
                                                type: string
                                            required:
                                            - apiVersion
                                            - kind
                                            - name
                                            - uid
                                            type: object
                                          type: array
                                        resourceVersion:
                                          type: string
                                        selfLink:
                                          type: string
                                        uid:
                                          type: string
                                      type: object
                                    spec:
                                      properties:
                                        accessModes:
                                          items:
                                            type: string
                                          type: array
                                        dataSource:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        dataSourceRef:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        selector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        storageClassName:
                                          type: string
                                        volumeAttributesClassName:
                                          type: string
                                        volumeMode:
                                          type: string
                                        volumeName:
                                          type: string
                                      type: object
                                  required:
                                  - spec
                                  type: object
                              type: object
                            fc:
                              properties:
                                fsType:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                targetWWNs:
                                  items:
                                    type: string
                                  type: array
                                wwids:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            flexVolume:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                options:
                                  additionalProperties:
                                    type: string
                                  type: object
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                              required:
                              - driver
                              type: object
                            flocker:
                              properties:
                                datasetName:
                                  type: string
                                datasetUUID:
                                  type: string
                              type: object
                            gcePersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                pdName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - pdName
                              type: object
                            gitRepo:
                              properties:
                                directory:
                                  type: string
                                repository:
                                  type: string
                                revision:
                                  type: string
                              required:
                              - repository
                              type: object
                            glusterfs:
                              properties:
                                endpoints:
                                  type: string
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - endpoints
                              - path
                              type: object
                            hostPath:
                              properties:
                                path:
                                  type: string
                                type:
                                  type: string
                              required:
                              - path
                              type: object
                            image:
                              properties:
                                pullPolicy:
                                  type: string
                                reference:
                                  type: string
                              type: object
                            iscsi:
                              properties:
                                chapAuthDiscovery:
                                  type: boolean
                                chapAuthSession:
                                  type: boolean
                                fsType:
                                  type: string
                                initiatorName:
                                  type: string
                                iqn:
                                  type: string
                                iscsiInterface:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                portals:
                                  items:
                                    type: string
                                  type: array
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                targetPortal:
                                  type: string
                              required:
                              - iqn
                              - lun
                              - targetPortal
                              type: object
                            name:
                              type: string
                            nfs:
                              properties:
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                server:
                                  type: string
                              required:
                              - path
                              - server
                              type: object
                            persistentVolumeClaim:
                              properties:
                                claimName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - claimName
                              type: object
                            photonPersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                pdID:
                                  type: string
                              required:
                              - pdID
                              type: object
                            portworxVolume:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            projected:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                sources:
                                  items:
                                    properties:
                                      clusterTrustBundle:
                                        properties:
                                          labelSelector:
                                            properties:
                                              matchExpressions:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                              matchLabels:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                            type: object
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          signerName:
                                            type: string
                                        required:
                                        - path
                                        type: object
                                      configMap:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        type: object
                                      downwardAPI:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                fieldRef:
                                                  properties:
                                                    apiVersion:
                                                      type: string
                                                    fieldPath:
                                                      type: string
                                                  required:
                                                  - fieldPath
                                                  type: object
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                                resourceFieldRef:
                                                  properties:
                                                    containerName:
                                                      type: string
                                                    divisor:
                                                      x-kubernetes-int-or-string: true
                                                    resource:
                                                      type: string
                                                  required:
                                                  - resource
                                                  type: object
                                              required:
                                              - path
                                              type: object
                                            type: array
                                        type: object
                                      podCertificate:
                                        properties:
                                          certificateChainPath:
                                            type: string
                                          credentialBundlePath:
                                            type: string
                                          keyPath:
                                            type: string
                                          keyType:
                                            type: string
                                          maxExpirationSeconds:
                                            format: int32
                                            type: integer
                                          signerName:
                                            type: string
                                          userAnnotations:
                                            additionalProperties:
                                              type: string
                                            type: object
                                        required:
                                        - keyType
                                        - signerName
                                        type: object
                                      secret:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        type: object
                                      serviceAccountToken:
                                        properties:
                                          audience:
                                            type: string
                                          expirationSeconds:
                                            format: int64
                                            type: integer
                                          path:
                                            type: string
                                        required:
                                        - path
                                        type: object
                                    type: object
                                  type: array
                              type: object
                            quobyte:
                              properties:
                                group:
                                  type: string
                                readOnly:
                                  type: boolean
                                registry:
                                  type: string
                                tenant:
                                  type: string
                                user:
                                  type: string
                                volume:
                                  type: string
                              required:
                              - registry
                              - volume
                              type: object
                            rbd:
                              properties:
                                fsType:
                                  type: string
                                image:
                                  type: string
                                keyring:
                                  type: string
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                pool:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                user:
                                  type: string
                              required:
                              - image
                              - monitors
                              type: object
                            scaleIO:
                              properties:
                                fsType:
                                  type: string
                                gateway:
                                  type: string
                                protectionDomain:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                sslEnabled:
                                  type: boolean
                                storageMode:
                                  type: string
                                storagePool:
                                  type: string
                                system:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - gateway
                              - secretRef
                              - system
                              type: object
                            secret:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                optional:
                                  type: boolean
                                secretName:
                                  type: string
                              type: object
                            storageos:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  type: object
                                volumeName:
                                  type: string
                                volumeNamespace:
                                  type: string
                              type: object
                            vsphereVolume:
                              properties:
                                fsType:
                                  type: string
                                storagePolicyID:
                                  type: string
                                storagePolicyName:
                                  type: string
                                volumePath:
                                  type: string
                              required:
                              - volumePath
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                default: 30
                description: How long a stopped runner has to save its state.
                format: int64
                type: integer
              serviceAccountName:
                default: tf-runner
                description: The runner pod's ServiceAccount.
                type: string
              sourceRef:
                description: Where the code comes from.
                properties:
                  apiVersion:
                    description: Any version of `source.toolkit.fluxcd.io`; they all
                      name the same object.
                    type: string
                  kind:
                    enum:
                    - GitRepository
                    - Bucket
                    - OCIRepository
                    - ExternalArtifact
                    type: string
                  name:
                    type: string
                  namespace:
                    description: Another namespace needs the controller's `--allow-cross-namespace-refs`.
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                default: none
                description: Also stores each plan as text or JSON.
                enum:
                - none
                - json
                - human
                type: string
              suspend:
                description: Starts no more runs. An apply in progress finishes.
                type: boolean
              targets:
                description: Limits runs to these addresses.
                items:
                  type: string
                type: array
              tfVarsFiles:
                description: Variable files, relative to the source's root.
                items:
                  type: string
                type: array
              tfstate:
                description: What to do about the state's lock.
                properties:
                  forceUnlock:
                    default: "no"
                    description: 'Whether to break a lock: `yes` breaks the one in
                      `lockIdentifier`, `auto` any.'
                    enum:
                    - "yes"
                    - "no"
                    - auto
                    type: string
                  lockIdentifier:
                    description: The id of the lock to break.
                    type: string
                  lockTimeout:
                    default: 0s
                    description: How long a plan waits for the lock.
                    type: string
                type: object
              upgradeOnInit:
                default: true
                description: Lets `init` move to the newest allowed providers and
                  modules.
                type: boolean
              values:
                description: The value of the variable `values`.
                x-kubernetes-preserve-unknown-fields: true
              vars:
                description: Input variables. A later entry replaces an earlier one
                  of the same name.
                items:
                  description: One input variable.
                  properties:
                    name:
                      type: string
                    value:
                      description: Any JSON. Left out, the variable is null.
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: Where to read the value.
                      properties:
                        configMapKeyRef:
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              type: boolean
                          required:
                          - key
                          type: object
                        fieldRef:
                          properties:
                            apiVersion:
                              type: string
                            fieldPath:
                              type: string
                          required:
                          - fieldPath
                          type: object
                        fileKeyRef:
                          properties:
                            key:
                              type: string
                            optional:
                              type: boolean
                            path:
                              type: string
                            volumeName:
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                        resourceFieldRef:
                          properties:
                            containerName:
                              type: string
                            divisor:
                              x-kubernetes-int-or-string: true
                            resource:
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              type: boolean
                          required:
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              varsFrom:
                description: Input variables from Secrets and ConfigMaps.
                items:
                  description: A Secret or ConfigMap whose keys are variables.
                  properties:
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Carries on if the object is missing.
                      type: boolean
                    varsKeys:
                      description: Which keys, each as `key` or `key:variable`. The
                        default is all.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                type: array
              webhooks:
                description: Services that can reject a plan.
                items:
                  description: A service that is sent each plan and can reject it.
                  properties:
                    enabled:
                      default: true
                      type: boolean
                    errorMessageTemplate:
                      description: A template over the reply that says why the plan
                        was rejected.
                      type: string
                    payloadType:
                      default: SpecAndPlan
                      description: '`SpecAndPlan`, `SpecOnly` or `PlanOnly`.'
                      type: string
                    stage:
                      default: post-planning
                      enum:
                      - post-planning
                      type: string
                    testExpression:
                      description: A template over the reply that gives `true` to
                        pass the plan.
                      type: string
                    url:
                      type: string
                  required:
                  - stage
                  - testExpression
                  - url
                  type: object
                type: array
              workspace:
                default: default
                description: The CLI's workspace.
                type: string
              writeOutputsToSecret:
                description: Copies the module's outputs into a Secret.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  name:
                    type: string
                  outputs:
                    description: Which outputs, each as `name` or `name:key`. The
                      default is all.
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - interval
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: What was last planned and applied.
            properties:
              availableOutputs:
                description: The names of the module's outputs.
                items:
                  type: string
                type: array
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              drift:
                description: How the infrastructure differs from code that it once
                  matched.
                properties:
                  omitted:
                    description: How many more resources have drifted than are listed.
                    format: int64
                    type: integer
                  resources:
                    items:
                      properties:
                        action:
                          type: string
                        address:
                          type: string
                        attributes:
                          items:
                            type: string
                          type: array
                      required:
                      - action
                      - address
                      type: object
                    type: array
                  since:
                    description: When it was first found.
                    format: date-time
                    type: string
                required:
                - resources
                type: object
              inventory:
                description: The resources in the state.
                properties:
                  entries:
                    items:
                      description: One resource in the state.
                      properties:
                        id:
                          type: string
                        "n":
                          type: string
                        t:
                          type: string
                      required:
                      - id
                      - "n"
                      - t
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAppliedByDriftDetectionAt:
                description: When drift was last repaired.
                format: date-time
                type: string
              lastAppliedRevision:
                description: The last revision that was applied.
                type: string
              lastAttemptedRevision:
                description: The last revision that was worked on, whatever the result.
                type: string
              lastCheckAt:
                description: The end of the last plan or check.
                format: date-time
                type: string
              lastCheckDigest:
                description: Stands for the inputs and the state that it was of, so
                  that a restart need not repeat it.
                type: string
              lastDriftDetectedAt:
                description: When drift was last found.
                format: date-time
                type: string
              lastHandledReconcileAt:
                description: The last reconcile request that was served.
                type: string
              lastPlanAt:
                description: The end of the last plan, checks that found nothing aside.
                format: date-time
                type: string
              lastPlannedGeneration:
                description: The last generation that was planned.
                format: int64
                type: integer
              lastPlannedRevision:
                description: The last revision that was planned.
                type: string
              lastSuccessfulReconcileAt:
                description: The end of the last run that did not fail.
                format: date-time
                type: string
              lock:
                description: Locks on the state that others hold.
                properties:
                  lastApplied:
                    description: The id of the one before it.
                    type: string
                  pending:
                    description: The id of the lock that is being waited for.
                    type: string
                type: object
              observedGeneration:
                description: The generation that the conditions speak of.
                format: int64
                type: integer
              plan:
                description: The waiting plan, and the last one applied.
                properties:
                  hold:
                    description: Why a plan needs approval by its id, even under `auto`.
                    properties:
                      message:
                        type: string
                      reason:
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  isDestroyPlan:
                    description: The plan destroys everything.
                    type: boolean
                  isDriftDetectionPlan:
                    description: The plan repairs drift.
                    type: boolean
                  lastApplied:
                    description: The id of the last plan that was applied.
                    type: string
                  pending:
                    description: The id of the plan that waits to be applied.
                    type: string
                  summary:
                    description: How many resources the plan touches. A replacement
                      counts as one added and one destroyed.
                    properties:
                      add:
                        format: int64
                        type: integer
                      change:
                        format: int64
                        type: integer
                      destroy:
                        format: int64
                        type: integer
                      forget:
                        format: int64
                        type: integer
                      import:
                        format: int64
                        type: integer
                      move:
                        format: int64
                        type: integer
                    required:
                    - add
                    - change
                    - destroy
                    - forget
                    - import
                    - move
                    type: object
                type: object
              reconciliationFailures:
                description: Failed runs since the last success, revision or generation.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Terraform
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: notifiers
  name: notifiers.furrow.dev
spec:
  group: furrow.dev
  names:
    kind: Notifier
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .status.lastDelivery.at
      name: Delivered
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends alerts about the Terraform objects in its namespace.
        properties:
          spec:
            description: Sends alerts about the Terraform objects in its namespace.
            properties:
              events:
                description: What to send. The default is all.
                items:
                  enum:
                  - DriftDetected
                  - DriftResolved
                  - ApprovalNeeded
                  - Applied
                  - Failed
                  - Recovered
                  type: string
                type: array
              secretRef:
                description: A Secret with the `address`, and a `token` where the
                  type takes one.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: must name a Secret
                  rule: size(self.name) > 0 && size(self.name) <= 253
              selector:
                description: Which Terraform objects, by their labels. The default
                  is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: an operator is In or NotIn with values, or Exists or DoesNotExist
                    without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(it,
                    has(it.values) && size(it.values) > 0 ? it.operator == ''In''
                    || it.operator == ''NotIn'' : it.operator == ''Exists'' || it.operator
                    == ''DoesNotExist'')'
              suspend:
                description: Keeps alerts back until it is unset.
                type: boolean
              type:
                description: The service that receives the alerts.
                enum:
                - webhook
                - slack
                - teams
                - discord
                - alertmanager
                - pagerduty
                type: string
            required:
            - secretRef
            - type
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether alerts get through.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastDelivery:
                description: The last alert that the receiver accepted.
                properties:
                  at:
                    description: Time is a wrapper around time.Time which supports
                      correct marshaling to YAML and JSON.  Wrappers are provided
                      for many of the factory methods that the time package offers.
                    format: date-time
                    type: string
                  event:
                    description: Such as `DriftDetected`.
                    type: string
                  object:
                    description: The Terraform object, as `namespace/name`.
                    type: string
                required:
                - event
                - object
                type: object
              lastError:
                description: The last attempt that failed. It stays after a later
                  one has succeeded.
                properties:
                  at:
                    description: Time is a wrapper around time.Time which supports
                      correct marshaling to YAML and JSON.  Wrappers are provided
                      for many of the factory methods that the time package offers.
                    format: date-time
                    type: string
                  message:
                    type: string
                required:
                - message
                type: object
              observedGeneration:
                description: The generation that the conditions speak of.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Notifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: clusternotifiers
  name: clusternotifiers.furrow.dev
spec:
  group: furrow.dev
  names:
    kind: ClusterNotifier
    plural: clusternotifiers
    singular: clusternotifier
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .status.lastDelivery.at
      name: Delivered
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends alerts about Terraform objects in any namespace.
        properties:
          spec:
            description: Sends alerts about Terraform objects in any namespace.
            properties:
              events:
                description: What to send. The default is all.
                items:
                  enum:
                  - DriftDetected
                  - DriftResolved
                  - ApprovalNeeded
                  - Applied
                  - Failed
                  - Recovered
                  type: string
                type: array
              namespaceSelector:
                description: Which namespaces, by their labels. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: an operator is In or NotIn with values, or Exists or DoesNotExist
                    without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(it,
                    has(it.values) && size(it.values) > 0 ? it.operator == ''In''
                    || it.operator == ''NotIn'' : it.operator == ''Exists'' || it.operator
                    == ''DoesNotExist'')'
              secretRef:
                description: A Secret in the controller's namespace, with the `address`,
                  and a `token` where the type takes one.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: must name a Secret
                  rule: size(self.name) > 0 && size(self.name) <= 253
              selector:
                description: Which Terraform objects, by their labels. The default
                  is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: an operator is In or NotIn with values, or Exists or DoesNotExist
                    without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(it,
                    has(it.values) && size(it.values) > 0 ? it.operator == ''In''
                    || it.operator == ''NotIn'' : it.operator == ''Exists'' || it.operator
                    == ''DoesNotExist'')'
              suspend:
                description: Keeps alerts back until it is unset.
                type: boolean
              type:
                description: The service that receives the alerts.
                enum:
                - webhook
                - slack
                - teams
                - discord
                - alertmanager
                - pagerduty
                type: string
            required:
            - secretRef
            - type
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether alerts get through.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastDelivery:
                description: The last alert that the receiver accepted.
                properties:
                  at:
                    description: Time is a wrapper around time.Time which supports
                      correct marshaling to YAML and JSON.  Wrappers are provided
                      for many of the factory methods that the time package offers.
                    format: date-time
                    type: string
                  event:
                    description: Such as `DriftDetected`.
                    type: string
                  object:
                    description: The Terraform object, as `namespace/name`.
                    type: string
                required:
                - event
                - object
                type: object
              lastError:
                description: The last attempt that failed. It stays after a later
                  one has succeeded.
                properties:
                  at:
                    description: Time is a wrapper around time.Time which supports
                      correct marshaling to YAML and JSON.  Wrappers are provided
                      for many of the factory methods that the time package offers.
                    format: date-time
                    type: string
                  message:
                    type: string
                required:
                - message
                type: object
              observedGeneration:
                description: The generation that the conditions speak of.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: ClusterNotifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: planpolicies
  name: planpolicies.furrow.dev
spec:
  group: furrow.dev
  names:
    kind: PlanPolicy
    plural: planpolicies
    singular: planpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rules for the plans of Terraform objects, and windows for their
          applies.
        properties:
          spec:
            description: Rules for plans, and windows for applies.
            properties:
              namespaceSelector:
                description: The namespaces that it binds, by their labels. The default
                  is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: an operator is In or NotIn with values, or Exists or DoesNotExist
                    without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(it,
                    has(it.values) && size(it.values) > 0 ? it.operator == ''In''
                    || it.operator == ''NotIn'' : it.operator == ''Exists'' || it.operator
                    == ''DoesNotExist'')'
              rules:
                description: What a plan may not do.
                items:
                  description: A test of a plan.
                  properties:
                    action:
                      description: '`hold` needs the plan''s id as approval, even
                        under `auto`. `deny` never applies it.'
                      enum:
                      - hold
                      - deny
                      type: string
                    expression:
                      description: CEL over `plan`, `changes`, `resource` and `object`.
                        True triggers the rule.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    message:
                      description: Tells the object's owner what is wrong.
                      maxLength: 512
                      type: string
                    name:
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - action
                  - expression
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              selector:
                description: The Terraform objects that it binds, by their labels.
                  The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: an operator is In or NotIn with values, or Exists or DoesNotExist
                    without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(it,
                    has(it.values) && size(it.values) > 0 ? it.operator == ''In''
                    || it.operator == ''NotIn'' : it.operator == ''Exists'' || it.operator
                    == ''DoesNotExist'')'
              windows:
                description: When an apply may begin.
                items:
                  description: A period that comes again and again.
                  properties:
                    cron:
                      description: 'When it begins: five fields, as in a CronJob.'
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write five fields (minute, hour, day, month, weekday)
                          or a word such as @daily, and a time zone in timeZone
                        rule: self.matches(r'^\s*(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|[-*?,/0-9A-Za-z]+(\s+[-*?,/0-9A-Za-z]+){4})\s*$')
                    duration:
                      description: How long it lasts, such as `8h`.
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(s|m|h))+$
                      type: string
                    timeZone:
                      description: Such as `Europe/Berlin`. The default is UTC.
                      maxLength: 64
                      pattern: ^([A-Za-z][-+/_A-Za-z0-9]*)?$
                      type: string
                    type:
                      description: An apply begins in no `deny` window, and in one
                        of the policy's `allow` windows if it has any.
                      enum:
                      - allow
                      - deny
                      type: string
                  required:
                  - cron
                  - duration
                  - type
                  type: object
                maxItems: 32
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              conditions:
                description: '`Ready` is false while a rule, window or selector can''t
                  be read, and names it.'
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: PlanPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: freezes
  name: freezes.furrow.dev
spec:
  group: furrow.dev
  names:
    kind: Freeze
    plural: freezes
    singular: freeze
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.terraform
      name: Terraform
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets no apply begin in its namespace, or for one Terraform object
          there.
        properties:
          spec:
            description: Lets no apply begin in its namespace. Plans, checks and alerts
              go on.
            properties:
              by:
                description: Who says so. The status of each object that waits shows
                  it.
                maxLength: 256
                type: string
              reason:
                description: Why. The status of each object that waits shows it.
                maxLength: 512
                type: string
              terraform:
                description: The name of the one Terraform object that it stops. The
                  default is all.
                maxLength: 253
                minLength: 1
                type: string
              until:
                description: When it ends. The default is when it is deleted.
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: Freeze
        type: object
    served: true
    storage: true
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: clusterfreezes
  name: clusterfreezes.furrow.dev
spec:
  group: furrow.dev
  names:
    kind: ClusterFreeze
    plural: clusterfreezes
    singular: clusterfreeze
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets no apply begin in any namespace.
        properties:
          spec:
            description: Lets no apply begin in any namespace. Plans, checks and alerts
              go on.
            properties:
              by:
                description: Who says so. The status of each object that waits shows
                  it.
                maxLength: 256
                type: string
              reason:
                description: Why. The status of each object that waits shows it.
                maxLength: 512
                type: string
              until:
                description: When it ends. The default is when it is deleted.
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: ClusterFreeze
        type: object
    served: true
    storage: true
---
# Source: furrow/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    furrow.dev/crd: pullrequestplanners
  name: pullrequestplanners.furrow.dev
spec:
  group: furrow.dev
  names:
    kind: PullRequestPlanner
    plural: pullrequestplanners
    singular: pullrequestplanner
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sourceRef.name
      name: Source
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Plans the open merge requests of one repository, and reports
          to its forge.
        properties:
          spec:
            description: Plans the open merge requests of one repository, and reports
              to its forge.
            properties:
              allowForks:
                description: Plans requests from forks too. Whoever can open one can
                  then read the objects' credentials and state.
                type: boolean
              apiURL:
                description: With its base path, such as `https://git.example.com/api/v1`.
                  The default is on the source's host.
                maxLength: 2048
                pattern: ^https?://
                type: string
              forge:
                enum:
                - github
                - gitlab
                - gitea
                type: string
              interval:
                description: How often the forge is asked. The default is `1m`.
                maxLength: 32
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              repository:
                description: The repository's path on the forge, such as `team/infra`.
                  The default is from the source's URL.
                maxLength: 512
                type: string
              secretRef:
                description: A Secret with the `token` for the forge's API, or a GitHub
                  App's keys, and optionally a `ca.crt`.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              selector:
                description: Which of the source's Terraform objects in this namespace,
                  by their labels. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: an operator is In or NotIn with values, or Exists or DoesNotExist
                    without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(it,
                    has(it.values) && size(it.values) > 0 ? it.operator == ''In''
                    || it.operator == ''NotIn'' : it.operator == ''Exists'' || it.operator
                    == ''DoesNotExist'')'
              sourceRef:
                description: The GitRepository. Requests into the branch that it follows
                  are planned.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              suspend:
                description: Plans nothing, and leaves the forge alone.
                type: boolean
            required:
            - forge
            - secretRef
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether the forge answers, and where each request stands.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last reconcile request that was served.
                type: string
              observedGeneration:
                description: The generation that the conditions speak of.
                format: int64
                type: integer
              requests:
                description: The newest hundred of those that are open, or merged
                  and not yet applied.
                items:
                  description: One merge request.
                  properties:
                    commit:
                      description: Its last commit.
                      type: string
                    number:
                      format: int64
                      type: integer
                    state:
                      description: '`Planning`, `Planned`, `Failed`, `Merged`, or
                        `Fork` for one that is not planned.'
                      type: string
                  required:
                  - commit
                  - number
                  - state
                  type: object
                type: array
            type: object
        required:
        - spec
        title: PullRequestPlanner
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: furrow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: furrow
  labels:
    app.kubernetes.io/name: furrow
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch, patch]
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/status]
    verbs: [update]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories]
    verbs: [get, list, watch, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories/status]
    verbs: [update]
  # Credentials, state, plans and outputs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  # What objects refer to, the finalizer that keeps that for a destroy, readable plans, and records of merge requests.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  # Runners, and what keeps an applying one from being evicted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, delete]
  # To see that one is being deleted, and to select by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [furrow.dev]
    resources: [notifiers, clusternotifiers, planpolicies]
    verbs: [get, list, watch]
  - apiGroups: [furrow.dev]
    resources: [freezes, clusterfreezes]
    verbs: [list, watch]
  - apiGroups: [furrow.dev]
    resources: [notifiers/status, clusternotifiers/status, planpolicies/status]
    verbs: [update, patch]
  - apiGroups: [furrow.dev]
    resources: [pullrequestplanners]
    verbs: [get, list, watch, patch]
  - apiGroups: [furrow.dev]
    resources: [pullrequestplanners/status]
    verbs: [update]
  # State locks, and leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To tell an uninstall, which destroys nothing, from an object's deletion.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [terraforms.infra.contrib.fluxcd.io]
    verbs: [get]
---
# Source: furrow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: furrow
  labels:
    app.kubernetes.io/name: furrow
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: furrow
subjects:
  - kind: ServiceAccount
    name: furrow
    namespace: "furrow-system"

---
# Source: furrow/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: furrow
  namespace: "furrow-system"
  labels:
    app.kubernetes.io/name: furrow
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: furrow
  ports:
    - {name: runners, port: 9443, targetPort: runners}
    - {name: artifacts, port: 9090, targetPort: artifacts}
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: hooks, port: 9292, targetPort: hooks}

---
# Source: furrow/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: furrow
  namespace: "furrow-system"
  labels:
    app.kubernetes.io/name: furrow
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/name: furrow
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: furrow
        app.kubernetes.io/version: 0.1.0
      annotations:
        furrow.dev/leader-election: "true"
        furrow.dev/runner-defaults: ed8c6a9e707df95b7946d28edf02f532e4d5824e16c975c053737b9fed4a4962
    spec:
      serviceAccountName: furrow
      # A Service named furrow would fill the environment with FURROW_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: "registry.invalid/furrow:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --namespace=furrow-system
            - --data-dir=/data
            - --artifact-url=http://furrow.furrow-system.svc:9090
            - --sources=builtin
            - --concurrent=4
            - --concurrent-reviews=4
            - "--flux-namespaces=flux-system"
            - --log-level=info
            - --log-encoding=text
            - "--runner-image=registry.invalid/furrow:0.1.0"
            - "--runner-url=https://furrow.furrow-system.svc:9443"
            - --runner-idle=15m
            - --runner-creation-timeout=5m
            - --plan-timeout=1h
            - --apply-timeout=12h
            - --runner-defaults=/etc/furrow/runner-defaults.yaml
            - --max-runners=50
            - --provider-cache-size=2Gi
          ports:
            - {name: runners, containerPort: 9443}
            - {name: artifacts, containerPort: 9090}
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 9440}
            - {name: hooks, containerPort: 9292}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              ephemeral-storage: 256Mi
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: runner-defaults, mountPath: /etc/furrow, readOnly: true}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: runner-defaults, configMap: {name: furrow-runner-defaults}}
