#!/usr/bin/env bash
# Builds a release into dist/. PLUGIN_SYSTEMS="linux darwin" adds the plugin for macOS.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf dist
mkdir dist
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

build() {
  CGO_ENABLED=0 GOOS=$2 GOARCH=$3 go build -trimpath -o "dist/$1_${VERSION}_$2_$3" \
    -ldflags "-s -w -X externalip.dev/operator/internal/version.Version=$VERSION" "./cmd/$1"
}
for arch in amd64 arm64; do
  build externalip-operator linux "$arch"
  for os in ${PLUGIN_SYSTEMS:-linux}; do
    build kubectl-externalip "$os" "$arch"
  done
done
cp hack/kubectl_complete-externalip LICENSE dist/

cp -R charts/externalip-operator config "$scratch/"
sed "s|^  repository: .*|  repository: $IMAGE_REPOSITORY|" charts/externalip-operator/values.yaml \
  >"$scratch/externalip-operator/values.yaml"
helm package "$scratch/externalip-operator" --version "${VERSION#v}" --app-version "$VERSION" \
  --destination dist >/dev/null

printf 'images: [{name: externalip-operator, newName: "%s", newTag: "%s"}]\n' "$IMAGE_REPOSITORY" "$VERSION" \
  >>"$scratch/config/operator/kustomization.yaml"
kubectl kustomize "$scratch/config/operator" >dist/install.yaml

cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *; else shasum -a 256 -- *; fi >"$scratch/SHA256SUMS"
mv "$scratch/SHA256SUMS" .
ls
