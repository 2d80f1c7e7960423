{{/* tofu-controller's values. values.schema.json lists those that are known, and refuses the rest. */}}

{{/* `controller` as YAML, with tofu-controller's names for the same settings on top. */}}
{{- define "furrow.controller" -}}
{{- $controller := deepCopy .Values.controller }}
{{- $same := list "affinity" "allowBreakTheGlass" "allowCrossNamespaceRefs" "imagePullSecrets" "logEncoding" "logLevel" "nodeSelector" "podAnnotations" "podLabels" "priorityClassName" "tolerations" "volumeMounts" "volumes" }}
{{- range $name := $same }}
  {{- if hasKey $.Values $name }}{{ $_ := set $controller $name (get $.Values $name) }}{{ end }}
{{- end }}
{{- if hasKey .Values "replicaCount" }}{{ $_ := set $controller "replicas" .Values.replicaCount }}{{ end }}
{{- with .Values.certValidityDuration }}
  {{- $_ := set $controller "extraArgs" (append ($controller.extraArgs | default list) (print "--cert-validity-duration=" .)) }}
{{- end }}
{{- with .Values.concurrency }}{{ $_ := set $controller "concurrent" . }}{{ end }}
{{- with .Values.resources }}{{ $_ := set $controller "resources" (mergeOverwrite ($controller.resources | default dict) .) }}{{ end }}
{{- with .Values.eventsAddress }}
  {{- $_ := set $controller "extraArgs" (append ($controller.extraArgs | default list) (print "--events-addr=" .)) }}
{{- end }}
{{- with .Values.branchPlanner }}
  {{- $flags := list }}
  {{- if not (dig "enabled" true .) }}{{ $flags = append $flags "--polling-configmap=" }}
  {{- else if .configMap }}{{ $flags = append $flags (print "--polling-configmap=" .configMap) }}
  {{- end }}
  {{- with .pollingInterval }}{{ $flags = append $flags (print "--polling-interval=" .) }}{{ end }}
  {{- $_ := set $controller "extraArgs" (concat ($controller.extraArgs | default list) $flags) }}
{{- end }}
{{- range $name, $value := .Values.extraEnv }}
  {{- $_ := set $controller "env" (append ($controller.env | default list) (dict "name" $name "value" (include "furrow.text" $value))) }}
{{- end }}
{{- toYaml $controller }}
{{- end }}

{{/* Fails with every value that would change behaviour and that furrow can't honour. */}}
{{- define "furrow.refuseUpstreamValues" -}}
{{- $values := toYaml .Values | fromYaml }}
{{- $env := $values.extraEnv | default dict }}
{{- $rules := list
  (list (not (dig "watchAllNamespaces" true $values)) "watchAllNamespaces=false: furrow serves every namespace")
  (list (not (dig "rbac" "create" true $values)) "rbac.create=false: the chart always makes the controller's ClusterRole")
  (list (not (dig "serviceAccount" "create" true $values)) "serviceAccount.create=false: the chart always makes the ServiceAccount furrow")
  (list (dig "serviceAccount" "name" "" $values) "serviceAccount.name: the controller's ServiceAccount is always named furrow")
  (list $values.nameOverride "nameOverride: names are fixed")
  (list $values.fullnameOverride "fullnameOverride: names are fixed")
  (list (hasKey $values "installCRDs") "installCRDs: use crds.terraform")
  (list (regexMatch "(^|/)(tofu|tf)-controller$" $values.image.repository) "image.repository names tofu-controller's image: name one of furrow (docs/install.md)")
  (list (kindIs "map" $values.runner.image) "runner.image.repository and .tag: runner.image is one string, and names an image with furrow in it. Put an image of your own in an object's runnerPodTemplate.spec.image")
  (list (dig "awsPackage" "install" false $values) "awsPackage.install: apply that OCIRepository yourself, and set sources=flux")
  (list (dig "metrics" "serviceMonitor" "enabled" false $values) "metrics.serviceMonitor.enabled: use monitoring.serviceMonitor.enabled")
  (list (dig "eksSecurityGroupPolicy" "create" false $values) "eksSecurityGroupPolicy.create: apply the SecurityGroupPolicy yourself")
  (list $env.RUNNER_POD_IMAGE "extraEnv.RUNNER_POD_IMAGE: use runner.image, with an image that has furrow in it")
  (list (eq (toString $env.DISABLE_TF_K8S_BACKEND) "1") "extraEnv.DISABLE_TF_K8S_BACKEND: set backendConfig.disable on each object that brings its own backend")
  (list (eq (toString $env.DISABLE_WEBHOOK_TLS_VERIFY) "1") "extraEnv.DISABLE_WEBHOOK_TLS_VERIFY: furrow always checks a webhook's certificate")
  (list (eq (toString $env.INSECURE_LOCAL_RUNNER) "1") "extraEnv.INSECURE_LOCAL_RUNNER: the chart runs runners as pods")
}}
{{- $refused := list }}
{{- range $rules }}
  {{- if first . }}{{ $refused = append $refused (last .) }}{{ end }}
{{- end }}
{{- with $refused }}
  {{- fail (printf "furrow can't honour these values of tofu-controller's chart (docs/migrating.md):\n- %s" (join "\n- " .)) }}
{{- end }}
{{- end }}

{{/* The names of those that are set and have no effect. */}}
{{- define "furrow.idleUpstreamValues" -}}
{{- $idle := pick .Values "caCertValidityDuration" "certRotationCheckFrequency" "clusterDomain" "kubeAPIBurst" "kubeAPIQPS" "terminationGracePeriodSeconds" "usePodSubdomainResolution" "usePriorityQueue" | keys }}
{{- if .Values.runner.grpc }}{{ $idle = append $idle "runner.grpc" }}{{ end }}
{{- range $name, $_ := omit (.Values.branchPlanner | default dict) "enabled" "configMap" "pollingInterval" }}
  {{- $idle = append $idle (print "branchPlanner." $name) }}
{{- end }}
{{- sortAlpha $idle | join ", " }}
{{- end }}
