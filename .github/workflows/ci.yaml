name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0 # The checks of the API and of the upgrade build the first release.
          persist-credentials: false
      - uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
        with:
          go-version: "1.26"
          cache: false # The run is root's, and so are its caches.
      - name: Run CI as root, which the kubelets of make test-node need
        run: sudo env "PATH=$PATH" .ci/run

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    env:
      SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}
      PLUGIN_SYSTEMS: linux darwin
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - name: Check that the tag is the chart's version
        run: |
          version=$(sed -n 's/^appVersion: //p' charts/externalip-operator/Chart.yaml)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but Chart.yaml has the version $version." >&2
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "IMAGE_REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}"
          } >>"$GITHUB_ENV"
      - name: Build the chart, the plugin, the Krew manifest and the SBOM
        run: make dist
      - name: Publish the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          .tools/bin/helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make --silent image PUSH=true | tee "$RUNNER_TEMP/image"
          .tools/bin/helm push "dist/externalip-operator-$VERSION.tgz" "oci://$IMAGE_REPOSITORY/charts"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          notes="The image is \`$(tail -n 1 "$RUNNER_TEMP/image")\`."
          notes+=" The chart is \`oci://$IMAGE_REPOSITORY/charts/externalip-operator\`."
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --notes "$notes"
