#!/usr/bin/env bash
# The first process in the namespaces that cluster.sh makes: starts Kubernetes,
# loads the images, and runs the command. When it exits, the kernel ends the rest.
#
#   node.sh STATE_DIR IMAGES_DIR COMMAND...
set -euo pipefail

[ $$ = 1 ] || { echo "only cluster.sh may start this: it mounts over /dev and /run" >&2; exit 1; }
STATE=$1
IMAGES=$(realpath "$2")
NODE_IP=10.244.0.1
export PATH=$FURROW_TOOLS/bin:$PATH KUBECONFIG=$STATE/admin.kubeconfig KUBECACHEDIR=$STATE/kubectl-cache

# The kubelet and the runtime take a machine for their own. They get no disks,
# consoles or kernel log, and can't set what is machine-wide, such as kernel.panic.
shield_machine() {
  local dir key
  for dir in /run /var/log; do mount -t tmpfs tmpfs $dir; done
  mkdir /run/dev
  mount -t tmpfs -o mode=755 tmpfs /run/dev
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} /run/dev
  mount --move /run/dev /dev
  mkdir -m 1777 /dev/shm /dev/pts
  mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
  ln -s pts/ptmx /dev/ptmx
  ln -s null /dev/kmsg

  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net # These belong to the network namespace.
  mount -o remount,bind,ro /proc/sys
  # The kubelet insists on writing these, so it gets copies.
  for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    [ -e /proc/sys/$key ] || continue
    cat /proc/sys/$key >"/run/${key//\//.}"
    mount --bind "/run/${key//\//.}" /proc/sys/$key
  done
  [ ! -e /proc/sysrq-trigger ] || mount --bind /dev/null /proc/sysrq-trigger
  mount_sys
  # No mount is a peer of the machine's any more, so this reaches pods alone.
  mount --make-rshared /
}

# A read-only /sys, with cgroup mounts whose root is the cluster's own group.
mount_sys() {
  local mounts target type options
  mounts=$(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS |
    grep '^/sys/fs/cgroup')
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r target type options; do
    mkdir -p "$target"
    mount -t "$type" -o "${options%%,release_agent=*}" "$type" "$target"
  done <<<"$mounts"
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    # Version 2 hands controllers down only on request.
    sed 's/[a-z_]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

make_network() {
  hostname node
  printf '127.0.0.1 localhost\n%s node\n' $NODE_IP >hosts
  echo "nameserver $NODE_IP" >resolv.conf
  mount --bind hosts /etc/hosts
  # Where it is a symlink into /run, its target went with the machine's /run.
  [ ! -e /etc/resolv.conf ] || mount --bind resolv.conf /etc/resolv.conf
  ip link set lo up
  ip link add pods address 02:00:00:00:00:01 type bridge
  ip addr add $NODE_IP/16 dev pods
  ip link set pods up
  ip route add 10.96.0.0/16 dev pods
}

issue_certificate() { # NAME SUBJECT
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj "$2" -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$NODE_IP,IP:10.96.0.1,IP:127.0.0.1" \
    -keyout "$1.key" -out "$1.crt"
}

write_credentials() {
  openssl genrsa -out accounts.key 2048
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test-ca -keyout ca.key -out ca.crt
  issue_certificate server /CN=kube-apiserver
  issue_certificate admin /O=system:masters/CN=admin
  kubectl config set-cluster test --server "https://$NODE_IP:6443" --certificate-authority ca.crt --embed-certs
  kubectl config set-credentials admin --client-certificate admin.crt --client-key admin.key --embed-certs
  kubectl config set-context test --cluster test --user admin
  kubectl config use-context test
}

write_node_config() {
  mkdir cni dns
  cat >cni/10-pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isGateway": true,
 "ipam": {"type": "host-local", "subnet": "10.244.0.0/16", "dataDir": "$STATE/ipam", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  # restrict_oom_score_adj and oomScoreAdj let it run without CAP_SYS_RESOURCE.
  cat >containerd.toml <<END
version = 2
root = "$STATE/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "furrow.test/pause:test"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$STATE/cni"
END
  # KubeletInUserNamespace makes it carry on where it is refused a privilege.
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $STATE/ca.crt}, webhook: {enabled: false}, anonymous: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
failSwapOn: false
oomScoreAdj: 0
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
podLogsDir: $STATE/logs/pods
featureGates: {KubeletInUserNamespace: true}
END
}

start() { "$@" </dev/null >"logs/$1.log" 2>&1 & }

await() { # WHAT COMMAND...
  local deadline=$((SECONDS + 120))
  until "${@:2}" >"logs/await $1.log" 2>&1; do
    [ $SECONDS -lt $deadline ] || { echo "$1 did not start: $(cat "logs/await $1.log")" >&2; exit 1; }
    sleep 0.3
  done
}

# Keeps a hosts file of every Service, which dnsmasq rereads when it changes.
publish_services() {
  local line='{.spec.clusterIP} {.metadata.name}.{.metadata.namespace}.svc.cluster.local{"\n"}'
  kubectl get services --all-namespaces --watch --output name | while read -r _; do
    kubectl get services --all-namespaces --output jsonpath="{range .items[*]}$line{end}" >services.new
    mv services.new dns/services
  done
}

start_control_plane() {
  start etcd --data-dir /run/etcd
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $NODE_IP \
    --service-cluster-ip-range 10.96.0.0/16 --authorization-mode RBAC --client-ca-file ca.crt \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --tls-cert-file server.crt --tls-private-key-file server.key \
    --kubelet-client-certificate admin.crt --kubelet-client-key admin.key \
    --kubelet-preferred-address-types InternalIP --service-account-issuer https://cluster.test \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
  await "the API server" kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --service-account-private-key-file accounts.key --root-ca-file ca.crt --flex-volume-plugin-dir "$STATE/flex"
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false
}

start_node() {
  start kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --root-dir "$STATE/kubelet" \
    --cert-dir "$STATE/kubelet/pki" --volume-plugin-dir "$STATE/flex" --node-ip $NODE_IP
  start kube-proxy --kubeconfig "$KUBECONFIG" --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  start publish_services
  start dnsmasq --keep-in-foreground --log-facility=- --conf-file=/dev/null --user=root --no-resolv --no-hosts \
    --local=/#/ --listen-address=$NODE_IP --bind-interfaces --hostsdir="$STATE/dns"
  await "the node" kubectl wait node/node --for condition=Ready --timeout 5s
  await "the controller manager" kubectl get serviceaccount default
}

load_images() {
  local archive
  await containerd ctr version
  for archive in "$IMAGES"/*.tar; do ctr --namespace k8s.io images import "$archive" >/dev/null; done
}

pushd "$STATE" >/dev/null
mkdir logs
shield_machine
make_network
write_credentials >logs/credentials.log 2>&1
write_node_config
start containerd --config containerd.toml
load_images &
loading=$!
start_control_plane
wait $loading
start_node
popd >/dev/null
echo "The one-node cluster is up after $SECONDS s" >&2
FURROW_TEST_NODE_IP=$NODE_IP "${@:3}"
