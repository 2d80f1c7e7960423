{{- include "furrow.refuseUpstreamValues" . }}
{{- $controller := include "furrow.controller" . | fromYaml }}
{{- $runner := .Values.runner }}
{{- $cache := .Values.providerCache | default dict }}
{{- $argo := include "furrow.argo" . | fromYaml }}
{{- $replicas := dig "replicas" 1 $controller | int }}
{{- $elects := include "furrow.elects" . }}
{{- if and (gt $replicas 1) (not $elects) }}
  {{- fail "More than one replica needs leader election: remove --enable-leader-election=false from controller.extraArgs" }}
{{- end }}
{{- $strategy := include "furrow.strategy" . }}
{{- if and $runner.url (.Values.sharding).shards }}
  {{- fail "Each shard's runners dial its own Service: leave runner.url empty, or remove sharding.shards" }}
{{- end }}
{{- if and (.Values.sharding).shards (join " " $controller.extraArgs | contains "--watch-label-selector") }}
  {{- fail "Each shard has a selector of its own: remove --watch-label-selector from controller.extraArgs, or sharding.shards" }}
{{- end }}
{{- /* The controller reads its runner defaults once, so a change must restart it. */}}
{{- $own := dict "furrow.dev/runner-defaults" (include "furrow.runnerDefaults" . | sha256sum) "furrow.dev/leader-election" $elects }}
{{- range $shard := include "furrow.shards" . | fromYamlArray }}
{{- with $ }}
{{- $host := printf "%s.%s.svc" $shard.name .Release.Namespace }}
{{- $servesArgo := and (eq $shard.name "furrow") (ne $argo.mode "off") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $shard.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    type: {{ $strategy }}
    {{- if eq $strategy "RollingUpdate" }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- toYaml $shard.selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge dict $shard.selector (include "furrow.labels" . | fromYaml) ($controller.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge $own ($controller.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: furrow
      # A Service named furrow would fill the environment with FURROW_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        {{- if $cache.volume }}
        fsGroup: 65532
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ include "furrow.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --data-dir=/data
            - --artifact-url=http://{{ $host }}:9090
            - --sources={{ .Values.sources }}
            - --concurrent={{ int $controller.concurrent }}
            {{- with $controller.concurrentReviews }}
            - --concurrent-reviews={{ int . }}
            {{- end }}
            - {{ print "--flux-namespaces=" (join "," $controller.fluxNamespaces) | quote }}
            - --log-level={{ $controller.logLevel }}
            - --log-encoding={{ $controller.logEncoding }}
            - {{ print "--runner-image=" ($runner.image | default (include "furrow.image" .)) | quote }}
            - {{ print "--runner-url=" ($runner.url | default (printf "https://%s:9443" $host)) | quote }}
            - --runner-idle={{ $runner.idle }}
            - --runner-creation-timeout={{ $runner.creationTimeout }}
            {{- with $runner.planTimeout }}
            - --plan-timeout={{ . }}
            {{- end }}
            {{- with $runner.applyTimeout }}
            - --apply-timeout={{ . }}
            {{- end }}
            - --runner-defaults=/etc/furrow/runner-defaults.yaml
            - --max-runners={{ int $runner.max }}
            {{- if not (dig "enabled" true $cache) }}
            - --provider-cache=false
            {{- end }}
            {{- with $cache.size }}
            - --provider-cache-size={{ . }}
            {{- end }}
            {{- range $name, $url := $cache.registries }}
            - {{ printf "--provider-registry=%s=%s" $name $url | quote }}
            {{- end }}
            {{- with $cache.downloadHosts }}
            - {{ print "--provider-download-hosts=" (join "," .) | quote }}
            {{- end }}
            {{- if $controller.allowCrossNamespaceRefs }}
            - --allow-cross-namespace-refs
            {{- end }}
            {{- if $controller.allowBreakTheGlass }}
            - --allow-break-the-glass
            {{- end }}
            {{- if $controller.holdFirstApply }}
            - --hold-first-apply
            {{- end }}
            {{- with $controller.notifierHosts }}
            - {{ print "--notifier-hosts=" (join "," .) | quote }}
            {{- end }}
            {{- with $controller.notifierProxy }}
            - {{ print "--notifier-proxy=" . | quote }}
            {{- end }}
            {{- with $shard.watches }}
            - {{ print "--watch-label-selector=" . | quote }}
            {{- end }}
            {{- if $servesArgo }}
            - --argo={{ $argo.mode }}
            - --argo-namespace={{ $argo.namespace }}
            {{- if $argo.copyCredentials }}
            - --argo-copy-credentials
            {{- end }}
            {{- end }}
            {{- if and $servesArgo (eq $argo.mode "standalone") }}
            - --argo-interval={{ $argo.interval }}
            {{- range $argo.allowKinds }}
            - --argo-allow-kinds={{ with .group }}{{ . }}/{{ end }}{{ .kind }}
            {{- end }}
            {{- end }}
            {{- range $controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $controller.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: runners, containerPort: 9443}
            - {name: artifacts, containerPort: 9090}
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 9440}
            - {name: hooks, containerPort: 9292}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with $controller.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- if $cache.volume }}
            {{- /* As the controller names a shard's folder. No two may write the same one. */}}
            {{- $folder := eq $shard.name "furrow" | ternary "providers" (print "providers-" (sha256sum $shard.watches | trunc 8)) }}
            - {name: provider-cache, mountPath: /data/{{ $folder }}{{ if $shard.watches }}, subPath: {{ $shard.name }}{{ end }}}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            - {name: runner-defaults, mountPath: /etc/furrow, readOnly: true}
            {{- with $controller.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- with $cache.volume }}
        - {{ set (deepCopy .) "name" "provider-cache" | toJson }}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: runner-defaults, configMap: {name: furrow-runner-defaults}}
        {{- with $controller.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $controller $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt $replicas 1) (not $controller.topologySpreadConstraints) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $shard.selector | nindent 14 }}
        {{- end }}
      {{- end }}
{{- /* With one replica it could only block a drain. */}}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $shard.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "furrow.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml $shard.selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
