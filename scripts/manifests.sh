#!/usr/bin/env bash
# Writes what is generated in a deploy folder: the chart's CRDs, install.yaml, and Argo CD's settings.
#
#   manifests.sh FURROW_BINARY DEPLOY_DIR      (helm must be on PATH)
set -euo pipefail

furrow=$1
deploy=$2
namespace="furrow-system"
# Resolves nowhere, so that no stranger's image can be pulled in its place.
placeholder=registry.invalid/furrow

crds=$("$furrow" crds --argo)
mkdir -p "$deploy/chart/generated"
printf '%s\n' "$crds" >"$deploy/chart/generated/crds.yaml"

rendered=$(helm template furrow "$deploy/chart" --namespace $namespace \
  --set image.repository=$placeholder --set crds.gitRepository=true)
cat >"$deploy/install.yaml" <<END
# Rendered from the chart by \`make manifests\`. No image is published, so name yours:
#
#   sed 's|$placeholder|REGISTRY/furrow|' install.yaml | kubectl apply -f -
#
# Where Flux is installed, add: --selector 'furrow.dev/crd!=gitrepositories'
apiVersion: v1
kind: Namespace
metadata:
  name: $namespace
  labels:
    pod-security.kubernetes.io/enforce: restricted
$rendered
END

indent() { sed "s/^./$(printf "%$1s" '')&/"; }
lua() { (cd "$deploy/argo-cd/lua" && cat "$@"); }

# The entries for argocd-cm.
customizations() {
  local kind=infra.contrib.fluxcd.io_Terraform action
  echo "resource.customizations.health.$kind: |"
  lua health.lua | indent 2
  echo "resource.customizations.actions.$kind: |"
  echo "  discovery.lua: |"
  lua waiting.lua discovery.lua | indent 4
  echo "  definitions:"
  for action in approve replan suspend resume; do
    echo "    - name: $action"
    echo "      action.lua: |"
    if [[ $action == approve ]]; then lua waiting.lua | indent 8; fi
    lua $action.lua | indent 8
  done
}

entries=$(customizations)
cat >"$deploy/argo-cd/argocd-cm-patch.yaml" <<END
# Written from lua/ by \`make manifests\`. A patch for Kustomize, or for:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd-cm-patch.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
$(indent 2 <<<"$entries")
END
cat >"$deploy/argo-cd/values.yaml" <<END
# Written from lua/ by \`make manifests\`. Values for Argo CD's chart, to pass beside your own.
configs:
  cm:
$(indent 4 <<<"$entries")
END
