{{- /* What installing Argo CD would have made. */}}
{{- $argo := include "furrow.argo" . | fromYaml }}
{{- if eq $argo.mode "standalone" }}
{{- $live := lookup "v1" "Namespace" "" $argo.namespace }}
{{- $isOurs := dig "metadata" "labels" "furrow.dev/role" "" $live | eq "argo-namespace" }}
{{- if and (ne $argo.namespace .Release.Namespace) (or (not $live) $isOurs) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $argo.namespace }}
  labels:
    furrow.dev/role: argo-namespace
  annotations:
    {{- include "furrow.keep" . | nindent 4 }}
{{- end }}
{{- $hasKind := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "appprojects.argoproj.io" }}
{{- if and $argo.defaultProject (not (and $hasKind (lookup "argoproj.io/v1alpha1" "AppProject" $argo.namespace "default"))) }}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: default
  namespace: {{ quote $argo.namespace }}
  annotations:
    # A hook is made after its CRD, and is no part of the release, so your edits to it last.
    helm.sh/hook: post-install,post-upgrade
    # The default policy would delete a project that is there.
    helm.sh/hook-delete-policy: hook-failed
spec:
  sourceRepos: ["*"]
  destinations:
    - {server: "*", namespace: "*"}
  clusterResourceWhitelist:
    - {group: "*", kind: "*"}
{{- end }}
{{- end }}
