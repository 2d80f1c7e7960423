{{- /*
Templates, since Helm never upgrades what is in crds/. Deleting a CRD deletes
every object of its kind, so each tool that might is told not to.
*/}}
{{- $wanted := dict "terraforms" .Values.crds.terraform "gitrepositories" (include "furrow.installsGitRepository" .) }}
{{- $keep := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled"
}}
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
