#!/usr/bin/env bash
# Builds the image, then runs tests/pods inside the one-node cluster.
# Arguments go to the test binary, so a word picks tests by name.
set -euo pipefail
cd "$(dirname "$0")/../.."

not_run() {
  echo "NOT RUN: the pod tests, which need $1" >&2
  [ "${CI:-}" != true ] || exit 1
  exit 0
}

[ "$(id -u)" = 0 ] || not_run root
for program in buildah containerd ctr runc dnsmasq ip iptables conntrack jq mmdebstrap openssl zip /usr/lib/cni/bridge; do
  command -v "$program" >/dev/null || not_run "$program: run scripts/pods/install-packages.sh"
done

# Runs cargo, and prints the path of the executable that it built for TARGET.
built() { # TARGET CARGO_COMMAND CARGO_ARGUMENTS...
  cargo "$2" --locked --message-format json-render-diagnostics "${@:3}" |
    jq --raw-output --arg name "$1" 'select(.target.name == $name) | .executable // empty'
}

work=${CARGO_TARGET_DIR:-target}/pods
furrow=$(built static-furrow rustc --example static-furrow -- -C target-feature=+crt-static)
scripts/pods/image.sh build "$work" "$furrow"
tests=$(built pods test --test pods --no-run)
exec scripts/pods/cluster.sh "$work/images" "$tests" --include-ignored "$@"
