{{- $account := .Values.runner.serviceAccount | default dict }}
{{- $name := $account.name | default "tf-runner" }}
{{- /* tofu-controller's chart makes the account by default, so its users' values seldom say `create`. */}}
{{- $create := dig "create" (or $account.name $account.annotations $account.role (hasKey $account "allowedNamespaces")) $account }}
{{- range $namespace := append (dig "allowedNamespaces" (list "flux-system") $account) .Release.Namespace | uniq }}
{{- if $create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "furrow.runnerLabels" $ | nindent 4 }}
  annotations:
    {{- /* A cloud identity hangs on it, which the next controller needs too. */}}
    {{- merge (dict "helm.sh/resource-policy" "keep") ($account.annotations | default dict) | toYaml | nindent 4 }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if $account.role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: furrow-runner
  namespace: {{ quote $namespace }}
  labels:
    {{- include "furrow.runnerLabels" $ | nindent 4 }}
# For a module's own `kubernetes` backend, and for terraform_remote_state.
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: furrow-runner
  namespace: {{ quote $namespace }}
  labels:
    {{- include "furrow.runnerLabels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: furrow-runner
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ quote $namespace }}
{{- end }}
{{- end }}
