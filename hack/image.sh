#!/usr/bin/env bash
# Builds the image for each of PLATFORMS into bin/image.tar, which is an OCI archive. PUSH=true pushes it too.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

binaries=()
for platform in ${PLATFORMS//,/ }; do
  if [[ ! $platform =~ ^linux/[a-z0-9]+$ ]]; then
    echo "PLATFORMS has \"$platform\", but each platform must be linux/ARCHITECTURE, such as linux/arm64." >&2
    exit 1
  fi
  arch=${platform#linux/}
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -tags=grpcnotrace -trimpath="$TRIMPATH" -o "$scratch/$arch" \
    -ldflags "-s -w -X externalip.dev/operator/internal/version.Version=$VERSION" ./cmd/externalip-operator
  binaries+=("$platform=$scratch/$arch")
done

go -C hack/image run . -tag "$IMAGE_REPOSITORY:$VERSION" -source "${SOURCE_URL:-}" -push="${PUSH:-false}" \
  -layout "$scratch/layout" "${binaries[@]}"
mkdir -p bin
tar -c -f bin/image.tar -C "$scratch/layout" oci-layout index.json blobs
