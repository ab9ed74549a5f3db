#!/usr/bin/env bash
# Tells a deployment that something was uninstalled, so that it audits without waiting for the schedule.
# Call it from a pipeline, or from an Argo CD PostDelete hook.
#   PV_AUDITOR_URL=https://… PV_AUDITOR_SECRET=… examples/notify.sh my-cluster
set -euo pipefail

body="{\"cluster\":\"$1\"}"
now=$(date +%s)
signature=$(printf '%s.%s' "$now" "$body" | openssl dgst -sha256 -hmac "$PV_AUDITOR_SECRET" | sed 's/.* //')
curl --silent --show-error --fail-with-body "$PV_AUDITOR_URL/events" \
  --header "content-type: application/json" \
  --header "x-pv-auditor-signature: t=$now,v1=$signature" \
  --data "$body"
