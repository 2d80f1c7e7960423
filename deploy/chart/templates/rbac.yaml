apiVersion: v1
kind: ServiceAccount
metadata:
  name: furrow
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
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
  # What a runner's template refers to. `patch` is for the finalizer that keeps it for a destroy.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  # Runners.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  # State locks.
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
