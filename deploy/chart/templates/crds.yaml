{{- /*
Templates, since Helm never upgrades what is in crds/. Deleting a CRD deletes
every object of its kind, so each tool that might is told not to.
*/}}
{{- $argo := include "furrow.installsArgoCrds" . }}
{{- $wanted := dict
  "terraforms" .Values.crds.terraform
  "gitrepositories" (include "furrow.installsGitRepository" .)
  "applications" $argo
  "appprojects" $argo
}}
{{- $keep := include "furrow.keep" . | fromYaml }}
{{- include "furrow.refuseToDeleteCrds" (dict "release" .Release "wanted" $wanted) }}
{{- range $document := regexSplit "(?m)^---$" (.Files.Get "generated/crds.yaml") -1 }}
{{- if trim $document }}
{{- $crd := fromYaml $document }}
{{- $plural := $crd.spec.names.plural }}
{{- if or (get $wanted $plural) (eq $crd.spec.group "furrow.dev") }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (dict "furrow.dev/crd" $plural)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
