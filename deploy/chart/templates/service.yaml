apiVersion: v1
kind: Service
metadata:
  name: furrow
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "furrow.selector" . | nindent 4 }}
  ports:
    - {name: runners, port: 9443, targetPort: runners}
    - {name: artifacts, port: 9090, targetPort: artifacts}
    - {name: metrics, port: 8080, targetPort: metrics}
