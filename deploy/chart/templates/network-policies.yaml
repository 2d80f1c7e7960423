{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- $controller := dict "matchLabels" (include "furrow.selector" . | fromYaml) }}
{{- if (.Values.sharding).shards }}
  {{- $components := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (list "controller" "shard") }}
  {{- $controller = dict "matchLabels" (dict "app.kubernetes.io/name" "furrow") "matchExpressions" (list $components) }}
{{- end }}
{{- $home := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) }}
{{- /* No template can change this label. */}}
{{- $runners := dict "matchLabels" (dict "furrow.dev/role" "runner") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: furrow
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
spec:
  podSelector: {{ toJson $controller }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 9443}]
      from:
        - namespaceSelector: {}
          podSelector: {{ toJson $runners }}
    - ports: [{port: 9090}]
      from:
        - podSelector: {{ toJson $controller }}
    - ports: [{port: 9440}]
    {{- with $policy.metricsFrom }}
    - ports: [{port: 8080}]
      from: {{ toJson . }}
    {{- end }}
    {{- with $policy.hooksFrom }}
    - ports: [{port: 9292}]
      from: {{ toJson . }}
    {{- end }}
  # The API server, Git servers, forges, provider registries and the receivers of alerts may be anywhere.
  egress: [{}]
{{- range $policy.runnerNamespaces | default list | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: furrow-runners
  namespace: {{ quote . }}
  labels:
    {{- include "furrow.runnerLabels" $ | nindent 4 }}
spec:
  podSelector: {{ toJson $runners }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 9443}]
      to:
        - namespaceSelector: {{ toJson $home }}
          podSelector: {{ toJson $controller }}
    # DNS, which may be a cache on the node.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $policy.runnerEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- with $policy.fluxNamespace }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: furrow-to-flux
  namespace: {{ quote . }}
  labels:
    {{- include "furrow.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [source-controller, source-watcher, notification-controller]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9090}]
      from:
        - namespaceSelector: {{ toJson $home }}
          podSelector: {{ toJson $controller }}
    # So that Flux's controllers still reach each other where this is the first policy.
    - from:
        - podSelector: {}
{{- end }}
{{- end }}
