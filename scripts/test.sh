#!/usr/bin/env bash
# Runs both suites side by side, since the pod tests mostly wait. Their output comes last.
set -euo pipefail
cd "$(dirname "$0")/.."

log=$(mktemp)
trap 'wait; cat "$log"; rm "$log"' EXIT

# A background job would otherwise ignore Ctrl-C.
env --default-signal=INT make --no-print-directory test-pods >"$log" 2>&1 &
pods=$!

status=0
# The pod tests get the processor first: their steps can only follow one another.
nice -n 5 make --no-print-directory test-rootless || status=$?
wait $pods || status=$?
exit $status
