#!/usr/bin/env bash
# A pipeline step that fails when an uninstall leaks storage. Leaks that were there before do not count.
#   examples/uninstall-gate.sh helm uninstall my-release --namespace my-app --wait
# Set AUDIT_FLAGS for more, as "--no-cloud" or "--context staging --all-clusters".
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
read -ra flags <<<"${AUDIT_FLAGS:-}"

# A failed read exits 3 and so fails the step: an audit that could not look proves nothing.
# A fresh leftover may be idle and not yet a leak, which its cause, in column 13, shows.
leaks() {
  pv-auditor audit --min-age 0 --format csv ${flags[@]+"${flags[@]}"} >"$work/report.csv"
  awk -F, '$3 == "leak" || $13 ~ /(Used|Made) lately|May be used from elsewhere/' "$work/report.csv" >"$1"
}

leaks "$work/before"
"$@"
# Reclaiming takes the provisioner a moment.
sleep "${SETTLE_SECONDS:-60}"
leaks "$work/after"

awk -F, 'FILENAME == ARGV[1] { seen[$1]; next } !($1 in seen) { print $1, $2, $6, $7, $8 }' \
  "$work/before" "$work/after" >"$work/new"
if [[ -s $work/new ]]; then
  echo "The uninstall left storage behind:" >&2
  cat "$work/new" >&2
  exit 1
fi
echo "The uninstall left nothing behind."
