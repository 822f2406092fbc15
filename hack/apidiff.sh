#!/usr/bin/env bash
# Fails if the exported Go API has changed in a way that breaks a program written for the release.
set -euo pipefail
cd "$(dirname "$0")/.."
release=e58e282
apidiff_version=v0.0.0-20261121134650-e1094eeca1b5

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
GOBIN=$scratch go install "golang.org/x/exp/cmd/apidiff@$apidiff_version"

# Both trees have the same dependencies, so the build cache has nearly all that the old one needs.
mkdir "$scratch/release"
git archive "$release" | tar -x -C "$scratch/release"
packages=$(cd "$scratch/release" && go list -f '{{if ne .Name "main"}}{{.ImportPath}}{{end}}' ./... |
  grep -v -E '/(internal|test|hack)(/|$)')

status=0
for package in $packages; do
  (cd "$scratch/release" && "$scratch/apidiff" -w "$scratch/api" "$package")
  changes=$("$scratch/apidiff" -incompatible "$scratch/api" "$package")
  if [[ -n $changes ]]; then
    printf '%s is incompatible with %s:\n%s\n' "$package" "$release" "$changes" >&2
    status=1
  fi
done
exit "$status"
