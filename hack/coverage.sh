#!/usr/bin/env bash
# Fails if the unit tests of a package that makes decisions cover too few of its statements.
set -euo pipefail
cd "$(dirname "$0")/.."
minimum=90
profile=$(mktemp)
trap 'rm -f "$profile"' EXIT

status=0
for package in ./pkg/lifecycle ./pkg/placement ./pkg/poolplan ./pkg/firewall; do
  go test -coverprofile="$profile" "$package"
  # After its first line, a profile has one line a block: its place, its statements, and how often it ran.
  if ! awk -v minimum="$minimum" '
    NR > 1 { all += $2; if ($3 > 0) covered += $2 }
    END { exit !(all > 0 && 100 * covered >= minimum * all) }' "$profile"; then
    echo "The unit tests of $package cover less than $minimum% of its statements." >&2
    status=1
  fi
done
exit "$status"
