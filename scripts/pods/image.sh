#!/usr/bin/env bash
# Builds runner-image/Dockerfile with no image registry, checks it, and leaves
# archives for the test cluster in WORK_DIR/images. Needs root.
#
#   image.sh base WORK_DIR            only the local base, which is kept
#   image.sh build WORK_DIR FURROW    FURROW is a statically linked binary
set -euo pipefail

REPO=$(realpath "$(dirname "$0")/../..")
TOOLS=$(realpath "${FURROW_TOOLS:-$REPO/.tools}")
WORK=$(realpath --canonicalize-missing "$2")
SUITE=trixie

buildah() { command buildah --root "$WORK/storage" --runroot "$WORK/storage-run" "$@"; }
export BUILDAH_ISOLATION=chroot

fail() {
  echo "image.sh: $*" >&2
  exit 1
}

# A minimal Debian. It holds the provider mirror too, since pods have no route
# out and the restricted level allows them no host path.
make_base() {
  local providers builder
  providers=$(cd "$TOOLS/providers" && find . -type f | sort | sha256sum | cut -c1-12)
  BASE=localhost/base:$SUITE-$providers
  buildah inspect --type image "$BASE" >/dev/null 2>&1 && return
  mmdebstrap --quiet --variant=apt $SUITE "$WORK/base.tar"
  builder=$(buildah from scratch)
  buildah add --quiet "$builder" "$WORK/base.tar" / >/dev/null
  buildah copy --quiet "$builder" "$TOOLS/providers/registry.opentofu.org" /opt/providers/registry.opentofu.org >/dev/null
  printf 'provider_installation {\n  filesystem_mirror { path = "/opt/providers" }\n}\n' >"$WORK/tofurc"
  buildah copy --quiet --chmod 644 "$builder" "$WORK/tofurc" /opt/tofurc >/dev/null
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$builder"
  buildah commit --quiet --rm "$builder" "$BASE" >/dev/null
  rm "$WORK/base.tar" "$WORK/tofurc"
}

# Lays out FILE as the release of ENGINE, in the releases' folder NAME.
publish() { # NAME ENGINE FILE
  local release=$2_$VERSION
  mkdir -p "$SCRATCH/releases/$1"
  (
    cd "$SCRATCH/releases/$1"
    cp "$3" "$2"
    zip -q -0 --move "${release}_linux_$(dpkg --print-architecture).zip" "$2"
    sha256sum -- *.zip >"${release}_SHA256SUMS"
  )
}

serve_releases() {
  local banner
  VERSION=$("$TOOLS/bin/tofu" version 2>/dev/null | sed -n '1s/.* v//p')
  publish tofu tofu "$TOOLS/bin/tofu"
  # For these two only the download is under test, so any program serves.
  publish terraform terraform /bin/true
  publish damaged tofu /bin/true
  echo damage | tee --append "$SCRATCH"/releases/damaged/*.zip >/dev/null
  coproc SERVER { exec python3 -u -m http.server --bind 127.0.0.1 --directory "$SCRATCH/releases" 0 2>/dev/null; }
  read -r banner <&"${SERVER[0]}"
  [[ $banner =~ port\ ([0-9]+) ]] || fail "the release server said: $banner"
  RELEASES=http://127.0.0.1:${BASH_REMATCH[1]}
}

build() { # RELEASE_FOLDER BUILDAH_ARGUMENTS...
  buildah build --layers --force-rm --pull-never --file "$REPO/runner-image/Dockerfile" \
    --build-arg BASE_IMAGE="$BASE" --build-arg BINARY=prebuilt --build-arg ENGINE_URL="$RELEASES/$1" \
    "${@:2}" "$SCRATCH/context" >"$SCRATCH/build.log" 2>&1
}

must_build() { build "$@" || fail "the build failed: $(tail -n 30 "$SCRATCH/build.log")"; }

must_refuse() { # WORDS RELEASE_FOLDER BUILDAH_ARGUMENTS...
  ! build "${@:2}" || fail "the build passed, but should have said: $1"
  grep -q "$1" "$SCRATCH/build.log" || fail "the build did not say '$1': $(tail "$SCRATCH/build.log")"
}

must_run() { # IMAGE SHELL_CODE
  local container status=0
  container=$(buildah from --pull-never "$1")
  buildah run "$container" sh -ec "$2" >/dev/null || status=$?
  buildah rm "$container" >/dev/null
  [ $status = 0 ] || fail "in $1, this failed: $2"
}

check_engine_arguments() {
  must_refuse 'checksum did NOT match' damaged --target engine
  must_refuse "ENGINE is 'pulumi'" tofu --target engine --build-arg ENGINE=pulumi
  must_refuse 'ENGINE_VERSION: must be given' terraform --target engine --build-arg ENGINE=terraform
  must_build terraform --tag localhost/with-terraform \
    --build-arg ENGINE=terraform --build-arg ENGINE_VERSION="$VERSION"
  must_run localhost/with-terraform 'test -x /usr/local/bin/terraform; ! command -v tofu'
}

build_furrow() { # FURROW
  strip -o "$SCRATCH/context/furrow" "$1"
  must_build tofu --tag furrow.test/furrow:test
  must_run furrow.test/furrow:test 'id -u | grep -qx 65532; furrow crds; tofu version
    git --version; ssh -V 2>&1; test -s /etc/ssl/certs/ca-certificates.crt'
  export_image furrow.test/furrow:test
}

# The process that holds a pod's namespaces open.
build_pause() {
  local builder
  printf '#include <unistd.h>\nint main(void) { for (;;) pause(); }' | cc -static -x c -o "$SCRATCH/pause" -
  builder=$(buildah from scratch)
  buildah copy --quiet --chmod 755 "$builder" "$SCRATCH/pause" /pause >/dev/null
  buildah config --entrypoint '["/pause"]' --cmd '' "$builder"
  buildah commit --quiet --rm "$builder" furrow.test/pause:test >/dev/null
  export_image furrow.test/pause:test
}

# Terraform with no C library, shell or passwd file. This build of it needs the loader alone.
build_bare_terraform() {
  local builder loader
  loader=$(readelf --program-headers "$TOOLS/bin/terraform" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
  builder=$(buildah from scratch)
  buildah copy --quiet "$builder" "$(realpath "$TOOLS/bin/terraform")" /bin/terraform >/dev/null
  [ -z "$loader" ] || buildah copy --quiet "$builder" "$(realpath "$loader")" "$loader" >/dev/null
  buildah config --env PATH=/bin "$builder"
  buildah commit --quiet --rm "$builder" furrow.test/bare-terraform:test >/dev/null
  export_image furrow.test/bare-terraform:test
}

export_image() {
  local name=${1##*/}
  buildah push --quiet "$1" "docker-archive:$WORK/images/${name%:*}.tar:$1"
}

clean_up() {
  [ -z "${SERVER_PID:-}" ] || kill "$SERVER_PID"
  rm -rf "$SCRATCH"
}

mkdir -p "$WORK"
make_base
[ "$1" = build ] || exit 0

SCRATCH=$(mktemp -d)
trap clean_up EXIT
rm -rf "$WORK/images"
mkdir "$WORK/images" "$SCRATCH/context"
serve_releases
# Tagged, so that pruning keeps the slow layers and drops those of earlier runs.
must_build tofu --target downloader --tag localhost/downloader
build_furrow "$3"
check_engine_arguments
build_pause
build_bare_terraform
buildah rm --all >/dev/null
buildah rmi --prune >/dev/null
echo "runner-image/Dockerfile builds and runs"
