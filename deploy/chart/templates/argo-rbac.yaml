{{- $argo := include "furrow.argo" . | fromYaml }}
{{- $isStandalone := eq $argo.mode "standalone" }}
{{- if ne $argo.mode "off" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: furrow-argo
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  # For AutoCreateFluxResources.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories]
    verbs: [create, patch, delete]
  {{- if $isStandalone }}
  # The status and the operation: the kind has no subresource.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [patch]
  # For CreateNamespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch]
  # What Applications may hold, where the ClusterRole `furrow` doesn't cover it.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [create, delete]
  - apiGroups: [furrow.dev]
    resources: [notifiers, clusternotifiers, planpolicies, pullrequestplanners]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch, create, patch, delete]
  {{- range $argo.allowKinds }}
  - apiGroups: [{{ .group | default "" | quote }}]
    resources: [{{ quote .resource }}]
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: furrow-argo
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: furrow-argo
subjects:
  - kind: ServiceAccount
    name: furrow
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: furrow-argo
  namespace: {{ quote $argo.namespace }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [appprojects]
    verbs: [get{{ if $isStandalone }}, list, watch{{ end }}]
  {{- if $isStandalone }}
  # To see a running application controller, and stand back.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: furrow-argo
  namespace: {{ quote $argo.namespace }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: furrow-argo
subjects:
  - kind: ServiceAccount
    name: furrow
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
