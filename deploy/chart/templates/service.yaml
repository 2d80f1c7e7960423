{{- range include "furrow.shards" . | fromYamlArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" $ | nindent 4 }}
spec:
  selector:
    {{- toYaml .selector | nindent 4 }}
  ports:
    - {name: runners, port: 9443, targetPort: runners}
    - {name: artifacts, port: 9090, targetPort: artifacts}
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: hooks, port: 9292, targetPort: hooks}
{{- end }}
