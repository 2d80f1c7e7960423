#!/usr/bin/env bash
# Installs the named Debian packages.
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive
# A third party's source that is out of reach must not stop this.
apt-get update -qq || true
apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
