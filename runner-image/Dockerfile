# The controller's image, and the default one for runners. From the repository's root:
#
#   docker build --file runner-image/Dockerfile --tag REGISTRY/furrow:0.1.0 .

# Debian, Ubuntu, or anything else with apt.
ARG BASE_IMAGE=debian:trixie-slim
ARG RUST_IMAGE=rust:1.95-trixie
# `compiled` here, or `prebuilt`: a static `furrow` at the root of the build context.
ARG BINARY=compiled

FROM ${RUST_IMAGE} AS compiled
WORKDIR /src
COPY . .
# Static, since a runner pod copies it into whatever image its template names.
RUN cargo rustc --locked --release --bin furrow -- -C target-feature=+crt-static \
 && cp target/release/furrow /furrow

FROM scratch AS prebuilt
COPY furrow /furrow

FROM ${BINARY} AS binary

FROM ${BASE_IMAGE} AS system
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && echo 'furrow:x:65532:65532::/home/furrow:/bin/sh' >>/etc/passwd \
 && echo 'furrow:x:65532:' >>/etc/group \
 && install -d -o 65532 -g 65532 /home/furrow

FROM system AS downloader
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends curl unzip

FROM downloader AS engine
# tofu or terraform
ARG ENGINE=tofu
# Empty means 1.11.5 for tofu. For terraform it must be given.
ARG ENGINE_VERSION=
# The folder that holds the release's zip and SHA256SUMS. Empty means its makers'.
ARG ENGINE_URL=
WORKDIR /download
RUN set -eu; \
    case "$ENGINE" in \
      tofu) version=${ENGINE_VERSION:-1.11.5}; \
        url=https://github.com/opentofu/opentofu/releases/download/v$version ;; \
      terraform) version=${ENGINE_VERSION:?must be given with ENGINE=terraform}; \
        url=https://releases.hashicorp.com/terraform/$version ;; \
      *) echo "ENGINE is '$ENGINE', but must be tofu or terraform" >&2; exit 1 ;; \
    esac; \
    zip=${ENGINE}_${version}_linux_$(dpkg --print-architecture).zip; \
    sums=${ENGINE}_${version}_SHA256SUMS; \
    for file in "$zip" "$sums"; do \
      curl --fail --silent --show-error --location --retry 3 --remote-name "${ENGINE_URL:-$url}/$file"; \
    done; \
    grep " $zip\$" "$sums" | sha256sum --check --strict; \
    unzip -q "$zip" "$ENGINE" -d /engine; \
    chmod 755 "/engine/$ENGINE"

FROM system
COPY --from=engine /engine/ /usr/local/bin/
COPY --from=binary /furrow /usr/local/bin/furrow
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/furrow"]
