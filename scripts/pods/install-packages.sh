#!/usr/bin/env bash
# Installs the Debian packages that the pod tests need, and any others named.
set -euo pipefail

exec "$(dirname "$0")/../install-packages.sh" \
  buildah conntrack containerd containernetworking-plugins debian-archive-keyring dnsmasq-base \
  iproute2 iptables jq mmdebstrap openssl runc zip "$@"
