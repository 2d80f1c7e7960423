{{- /* After `helm upgrade --reuse-values`, the values may have no `monitoring`. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $own := include "furrow.labels" . | fromYaml }}
{{- if ($monitoring.serviceMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: furrow
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict ($monitoring.serviceMonitor.labels | default dict) $own | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "furrow.selector" . | nindent 6 }}
  # The rules and the dashboard select job="furrow".
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: metrics
      interval: {{ $monitoring.serviceMonitor.interval | default "30s" | quote }}
      # Keeps `namespace` the object's, and not the controller's.
      honorLabels: true
{{- end }}
{{- if ($monitoring.rules).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: furrow
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict ($monitoring.rules.labels | default dict) $own | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/rules.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if ($monitoring.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: furrow-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict ($monitoring.dashboard.labels | default (dict "grafana_dashboard" "1")) $own | toYaml | nindent 4 }}
data:
  furrow.json: {{ .Files.Get "monitoring/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
