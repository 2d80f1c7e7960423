apiVersion: v1
kind: ConfigMap
metadata:
  name: furrow-runner-defaults
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
  annotations:
    # For the next upgrade, which must know what this release holds.
    furrow.dev/crds: "{{ if .Values.crds.terraform }}terraforms {{ end }}{{ if include "furrow.installsGitRepository" . }}gitrepositories{{ end }}{{ if include "furrow.installsArgoCrds" . }} applications appprojects{{ end }}"
data:
  runner-defaults.yaml: |
    {{- include "furrow.runnerDefaults" . | nindent 4 }}
