#!/usr/bin/env bash
# Installs the Debian packages that the pod tests need, and any others named.
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive
# A third party's source that is out of reach must not stop this.
apt-get update -qq || true
apt-get install -qq --yes --no-install-recommends \
  buildah conntrack containerd containernetworking-plugins debian-archive-keyring dnsmasq-base \
  iproute2 iptables jq mmdebstrap openssl runc zip "$@" >/dev/null
