#!/usr/bin/env bash
# Runs a command inside a real one-node Kubernetes that lasts just as long. Needs root.
#
#   cluster.sh IMAGES_DIR COMMAND...
#
# The cluster and the command share network, mount, PID, IPC, UTS and cgroup
# namespaces of their own, with no route out. This script makes and removes
# what lies outside them; node.sh is the first process inside.
set -euo pipefail

HERE=$(realpath "$(dirname "$0")")
[ $# -ge 2 ] || { sed -n '2,4s/^# \?//p' "$0" >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "the cluster needs root" >&2; exit 1; }
FURROW_TOOLS=$(realpath "${FURROW_TOOLS:-$HERE/../../.tools}")
export FURROW_TOOLS

# One new cgroup for each mounted hierarchy. In version 1 it is a child of this
# process's own, whose limits go on holding. Version 2 gives controllers only to
# the children of a group with no processes, or of the root.
cgroup_paths() {
  local controllers path mount
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    echo "/sys/fs/cgroup/$1"
    return
  fi
  while IFS=: read -r _ controllers path; do
    mount=/sys/fs/cgroup/${controllers#name=}
    [ -n "$controllers" ] || mount=/sys/fs/cgroup/unified
    [ ! -d "$mount" ] || echo "$mount${path%/}/$1"
  done </proc/self/cgroup
}

make_cgroup() {
  local setting
  mkdir "$1"
  # A version 1 cpuset starts empty, and then takes no process.
  if [ -e "$1/cpuset.effective_cpus" ]; then
    for setting in cpuset.cpus cpuset.mems; do cat "$1/../$setting" >"$1/$setting"; done
  fi
}

# Replaces this subshell with the namespaces' parent.
become_cluster() {
  local group leaf=${CGROUPS[-1]}/node
  for group in "${CGROUPS[@]}"; do
    make_cgroup "$group"
    echo "$BASHPID" >"$group/cgroup.procs"
  done
  make_cgroup "$leaf"
  # --pdeathsig ends the cluster even if this script is killed outright. The step
  # down into the leaf leaves the namespace's root empty, as version 2 needs.
  # shellcheck disable=SC2016 # The inner shell expands these.
  exec setpriv --pdeathsig KILL --bounding-set -sys_boot,-sys_module,-sys_rawio,-sys_time \
    unshare --cgroup sh -ec 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$leaf" \
    unshare --net --mount --pid --ipc --uts --fork --kill-child --mount-proc \
    "$HERE/node.sh" "$STATE" "$@"
}

remove_cgroups() {
  local group
  for group in "${CGROUPS[@]}"; do
    [ ! -d "$group" ] || find "$group" -depth -type d -delete || return
  done
}

clean_up() {
  local status=$?
  trap '' INT TERM HUP
  # Ending `unshare` ends the first process, and with it every other.
  jobs -rp | xargs --no-run-if-empty kill -KILL || true
  # A cgroup can be removed only when its processes are gone.
  for _ in {1..300}; do
    remove_cgroups 2>/dev/null && break
    sleep 0.1
  done
  remove_cgroups || true
  find "$STATE" -mindepth 1 -maxdepth 1 ! -name logs -exec rm -rf --one-file-system {} +
  if [ "$status" = 0 ]; then rm -rf "$STATE"; else echo "The cluster's logs are in $STATE/logs" >&2; fi
}

STATE=$(mktemp -d "${TMPDIR:-/tmp}/furrow-cluster.XXXXXX")
mapfile -t CGROUPS < <(cgroup_paths "${STATE##*/}")
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

become_cluster "$@" <&0 &
wait $!
