#!/usr/bin/env bash
# Puts the chart and the operator of release 0.2.0 into .tools/0.2.0, for the test of the upgrade.
set -euo pipefail
cd "$(dirname "$0")/.."
release=58e5b07
target=$PWD/.tools/0.2.0
[[ -x $target/externalip-operator ]] && exit

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive "$release" | tar -x -C "$scratch"
rm -rf "$target"
mkdir -p "$target"
cp -R "$scratch/charts/externalip-operator" "$target/chart"
# Both trees have the same dependencies, so the build cache has nearly all that the old one needs.
go -C "$scratch" build -ldflags='-s -w' -o "$target/" ./cmd/externalip-operator
