#!/usr/bin/env bash
# Writes what is generated in a deploy folder: the chart's CRDs, and install.yaml.
#
#   manifests.sh FURROW_BINARY DEPLOY_DIR      (helm must be on PATH)
set -euo pipefail

furrow=$1
deploy=$2
namespace="furrow-system"
# Resolves nowhere, so that no stranger's image can be pulled in its place.
placeholder=registry.invalid/furrow

crds=$("$furrow" crds)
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
