apiVersion: v1
kind: ConfigMap
metadata:
  name: furrow-runner-defaults
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
data:
  runner-defaults.yaml: |
    {{- include "furrow.runnerDefaults" . | nindent 4 }}
