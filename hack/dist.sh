#!/usr/bin/env bash
# Builds a release into dist/. PLUGIN_SYSTEMS="linux darwin" adds the plugin for macOS. SOURCE_URL is the repository
# whose releases will have the files, which the Krew manifest has to say.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf dist
mkdir dist
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
source_url=${SOURCE_URL:-https://example.com/externalip-operator}
download_url=$source_url/releases/download/v${VERSION#v}

sha256() { if command -v sha256sum >/dev/null; then sha256sum -- "$@"; else shasum -a 256 -- "$@"; fi; }

build() {
  CGO_ENABLED=0 GOOS=$2 GOARCH=$3 go build -tags=grpcnotrace -trimpath="$TRIMPATH" -o "dist/$1_${VERSION}_$2_$3" \
    -ldflags "-s -w -X externalip.dev/operator/internal/version.Version=$VERSION" "./cmd/$1"
}

# pack_plugin makes the archive that Krew installs, and adds it to the manifest.
pack_plugin() {
  local name=kubectl-externalip_${VERSION}_$1_$2 sum
  cp "dist/$name" "$scratch/kubectl-externalip"
  tar -c -z -f "dist/$name.tar.gz" LICENSE -C "$scratch" kubectl-externalip
  sum=$(sha256 "dist/$name.tar.gz")
  cat >>dist/externalip.yaml <<END
    - selector:
        matchLabels: {os: $1, arch: $2}
      uri: $download_url/$name.tar.gz
      sha256: "${sum%% *}"
      bin: kubectl-externalip
END
}

cat >dist/externalip.yaml <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: externalip
spec:
  version: v${VERSION#v}
  homepage: $source_url
  shortDescription: Explain the public IPs of nodes and pods
  description: Shows the addresses that externalip-operator manages, and why a node or a pod has none.
  platforms:
END
for platform in ${PLATFORMS//,/ }; do
  arch=${platform#linux/}
  build externalip-operator linux "$arch"
  for os in ${PLUGIN_SYSTEMS:-linux}; do
    build kubectl-externalip "$os" "$arch"
    pack_plugin "$os" "$arch"
  done
done

# The list of the modules in each binary. The image has nothing else but the roots of trust.
mkdir "$scratch/binaries"
find dist -type f -name "*_${VERSION}_*" ! -name '*.tar.gz' -exec cp {} "$scratch/binaries" \;
SYFT_CHECK_FOR_APP_UPDATE=false syft scan "dir:$scratch/binaries" --quiet --source-name externalip-operator \
  --source-version "$VERSION" --output "spdx-json=dist/externalip-operator_$VERSION.spdx.json"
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
# shellcheck disable=SC2035 # The function ends the options.
sha256 * >"$scratch/SHA256SUMS"
mv "$scratch/SHA256SUMS" .
ls
