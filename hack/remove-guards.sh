#!/usr/bin/env bash
# Removes each main guard in turn, in an overlay that leaves the checkout alone, and expects the fault suite to
# report a broken promise.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# without NAME FILE SED-SCRIPT
without() {
  sed "$3" "$2" >"$scratch/mutant.go"
  if cmp -s "$2" "$scratch/mutant.go"; then
    echo "$1: the guard is no longer where this script looks for it, in $2" >&2
    exit 1
  fi
  printf '{"Replace": {"%s": "%s"}}' "$PWD/$2" "$scratch/mutant.go" >"$scratch/overlay.json"
  go test -overlay "$scratch/overlay.json" -vet=off -count=1 -run Ambushes ./test/fault >"$scratch/log" 2>&1 || true
  if ! broken=$(grep -m 1 -o 'BROKEN.*' "$scratch/log"); then
    cat "$scratch/log"
    echo "$1: NOT CAUGHT" >&2
    exit 1
  fi
  echo "without $1: $broken"
}

without "the intent record" pkg/lifecycle/intent.go '/^\tcase Allocate:$/,+1s/, SentAt: stamp(now)//'
without "AllowReassociation=false" pkg/provider/aws/write.go '/AllowReassociation:/d'
without "the ownership check" pkg/lifecycle/states.go 's/case owner.Cluster != in.ClusterID:/case false:/'
# Every write refuses an old read as well, so the old read has to pass for a new one.
without "the fresh read before release" pkg/inventory/release.go \
  '/inv.verifyAnew(/s/if .*/if err := error(nil); err == nil { inv.addresses.entry(c.Address.ID).CheckedAt = inv.timing.Now() } else {/'
without "the read of the target" pkg/inventory/instances.go 's/if other != id && /if other == "" \&\& /'
