apiVersion: v1
kind: ServiceAccount
metadata:
  name: furrow
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount | default dict).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: furrow
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch, patch]
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/status]
    verbs: [update]
  {{- if eq .Values.sources "flux" }}
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets, externalartifacts]
    verbs: [get, list, watch]
  # To ask for a poll after a push hook or a merge.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories]
    verbs: [patch]
  {{- else }}
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories]
    verbs: [get, list, watch, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories/status]
    verbs: [update]
  {{- end }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: furrow
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: furrow
subjects:
  - kind: ServiceAccount
    name: furrow
    namespace: {{ .Release.Namespace | quote }}
