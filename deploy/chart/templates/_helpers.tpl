{{/* One controller serves a whole cluster, so names don't vary with the release. */}}

{{- define "furrow.selector" -}}
app.kubernetes.io/name: furrow
app.kubernetes.io/component: controller
{{- end }}

{{- define "furrow.labels" -}}
{{ include "furrow.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/*
Each Deployment's name, pod selector and --watch-label-selector. A shard is another component,
or the first Deployment and its Service, whose selector can't change, would take the shard's pods.
*/}}
{{- define "furrow.shards" -}}
{{- $names := (.Values.sharding).shards | default list }}
{{- $key := (.Values.sharding).key | default "sharding.fluxcd.io/key" }}
- name: furrow
  selector: {{ include "furrow.selector" . | fromYaml | toJson }}
  watches: {{ ternary "" (print "!" $key) (empty $names) | quote }}
{{- range $names }}
- name: {{ print "furrow-" . | quote }}
  selector: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: shard, furrow.dev/shard: {{ quote . }}}
  watches: {{ print $key "=" . | quote }}
{{- end }}
{{- end }}

{{- define "furrow.runnerLabels" -}}
app.kubernetes.io/name: furrow
app.kubernetes.io/component: runner
{{- end }}

{{- define "furrow.image" -}}
{{- $advice := "image.repository is not set. No image is published: build and push one (docs/install.md), then pass --set image.repository=REGISTRY/furrow" }}
{{- required $advice .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* A number from a values file is a float, which toString writes as 1e+07. */}}
{{- define "furrow.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{/* Not empty unless the controller's arguments turn leader election off. */}}
{{- define "furrow.elects" -}}
{{- $arguments := (include "furrow.controller" . | fromYaml).extraArgs | default list | join " " }}
{{- if not (regexMatch "(?i)--enable-leader-election=(f|n|0|off)" $arguments) }}true{{ end }}
{{- end }}

{{/* A pod without leader election, such as those of the first release, must be gone before another starts. */}}
{{- define "furrow.strategy" -}}
{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace "furrow" }}
{{- $elects := dig "spec" "template" "metadata" "annotations" "furrow.dev/leader-election" "" $live }}
{{- $isRolledOut := and
  (eq (dig "status" "observedGeneration" 0 $live | int) (dig "metadata" "generation" 0 $live | int))
  (eq (dig "status" "updatedReplicas" 0 $live | int) (dig "status" "replicas" 0 $live | int))
}}
{{- $choice := .Values.controller.strategy | default "auto" }}
{{- if not (include "furrow.elects" .) }}Recreate
{{- else if ne $choice "auto" }}{{ $choice }}
{{- else if and $elects (or $isRolledOut (eq (dig "spec" "strategy" "type" "" $live) "RollingUpdate")) }}RollingUpdate
{{- else }}Recreate
{{- end }}
{{- end }}

{{/* The file behind --runner-defaults. Values allow `cpu: 2`; the file has strings. */}}
{{- define "furrow.runnerDefaults" -}}
{{- $defaults := deepCopy (.Values.runner.defaults | default dict) }}
{{- /* As tofu-controller passes its proxy settings on. */}}
{{- range $name, $value := pick (.Values.extraEnv | default dict) "HTTP_PROXY" "HTTPS_PROXY" "NO_PROXY" }}
  {{- $_ := set $defaults "env" (merge ($defaults.env | default dict) (dict $name (include "furrow.text" $value))) }}
{{- end }}
{{- range $quantities := $defaults.resources }}
  {{- range $name, $quantity := $quantities }}
    {{- if kindIs "invalid" $quantity }}
      {{- $_ := unset $quantities $name }}
    {{- else if not (kindIs "string" $quantity) }}
      {{- $_ := set $quantities $name (toJson $quantity) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $defaults }}
{{- end }}

{{/*
Not empty if the cluster's GitRepository CRD is someone else's. Argo CD has no
`lookup` but lists the cluster's kinds, and of these two only Flux has HelmChart.
*/}}
{{- define "furrow.gitRepositoryIsForeign" -}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "gitrepositories.source.toolkit.fluxcd.io" }}
{{- if $live }}
  {{- $labels := $live.metadata.labels | default dict }}
  {{- if or (not (hasKey $labels "furrow.dev/crd")) (eq (get $labels "app.kubernetes.io/part-of") "flux") }}true{{ end }}
{{- else if .Capabilities.APIVersions.Has "source.toolkit.fluxcd.io/v1/HelmChart" }}true
{{- end }}
{{- end }}

{{- define "furrow.installsGitRepository" -}}
{{- $choice := toString .Values.crds.gitRepository }}
{{- if or (eq $choice "true") (and (eq $choice "auto") (ne .Values.sources "flux") (not (include "furrow.gitRepositoryIsForeign" .))) }}true{{ end }}
{{- end }}

{{/* `argo` with its defaults, which --reuse-values leaves out. YAML reads a bare `off` as false. */}}
{{- define "furrow.argo" -}}
{{- $argo := deepCopy (.Values.argo | default dict) }}
{{- $_ := set $argo "defaultProject" (dig "defaultProject" true $argo) }}
{{- merge $argo (dict "mode" "off" "namespace" "argocd" "interval" "2m") | toYaml }}
{{- end }}

{{/* Not empty if either of Argo's CRDs is someone else's. Without `lookup`, an ApplicationSet gives Argo CD away. */}}
{{- define "furrow.argoCrdsAreForeign" -}}
{{- range list "applications" "appprojects" }}
  {{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (print . ".argoproj.io") }}
  {{- if $live }}
    {{- $labels := $live.metadata.labels | default dict }}
    {{- if or (not (hasKey $labels "furrow.dev/crd")) (eq (get $labels "app.kubernetes.io/part-of") "argocd") }}true{{ end }}
  {{- else if $.Capabilities.APIVersions.Has "argoproj.io/v1alpha1/ApplicationSet" }}true
  {{- end }}
{{- end }}
{{- end }}

{{- define "furrow.installsArgoCrds" -}}
{{- $choice := dig "argo" "auto" .Values.crds | toString }}
{{- $isStandalone := eq (include "furrow.argo" . | fromYaml).mode "standalone" }}
{{- if or (eq $choice "true") (and (eq $choice "auto") $isStandalone (not (include "furrow.argoCrdsAreForeign" .))) }}true{{ end }}
{{- end }}

{{/* Annotations that tell each tool that might delete an object not to. */}}
{{- define "furrow.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* An upgrade deletes a CRD that leaves the release, unless the live one still says to keep it. */}}
{{- define "furrow.refuseToDeleteCrds" -}}
{{- $record := lookup "v1" "ConfigMap" .release.Namespace "furrow-runner-defaults" }}
{{- $held := dig "metadata" "annotations" "furrow.dev/crds" "" $record | splitList " " }}
{{- range $plural, $group := dict "terraforms" "infra.contrib.fluxcd.io" "gitrepositories" "source.toolkit.fluxcd.io" "applications" "argoproj.io" "appprojects" "argoproj.io" }}
  {{- if and (has $plural $held) (not (get $.wanted $plural)) }}
    {{- $name := printf "%s.%s" $plural $group }}
    {{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
    {{- if and $live (ne (dig "metadata" "annotations" "helm.sh/resource-policy" "" $live) "keep") }}
      {{- fail (printf "This upgrade would delete the CRD %s and all its objects. First run: kubectl annotate crd %s helm.sh/resource-policy=keep" $name $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
