#!/usr/bin/env bash
# Builds the image with ENGINE, or else the first one found.
# BUILDER names another builder image; it needs Go and CA roots.
set -euo pipefail
cd "$(dirname "$0")/.."

engine=${ENGINE:-$(command -v docker podman buildah | head -n 1 || true)}
if [[ -z $engine ]]; then
  echo "Install docker, podman or buildah." >&2
  exit 1
fi
# shellcheck disable=SC2086 # BUILD_FLAGS holds several.
"$engine" build --tag "$IMAGE_REPOSITORY:$VERSION" --build-arg "VERSION=$VERSION" \
  ${BUILDER:+--build-arg "BUILDER=$BUILDER"} ${BUILD_FLAGS:-} .
