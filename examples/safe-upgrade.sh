#!/usr/bin/env bash
# Upgrades a Helm release, unless that would destroy data, or might.
#   examples/safe-upgrade.sh NAMESPACE RELEASE CHART [HELM FLAGS]
# Set FAIL_ON=destroyed,unknown,left to stop at leftovers too, and WHAT_IF_FLAGS for more, as "--no-cloud".
set -euo pipefail

namespace=$1 release=$2
shift 2
if [[ "$* ${WHAT_IF_FLAGS:-} ${!HELM_KUBE*}" =~ --(kube|context|cluster-file|no-cluster|namespace)|(^| )-n|HELM_KUBE ]]; then
  echo "Both commands must look at one place, so choose the cluster with KUBECONFIG and its current context." >&2
  exit 2
fi
read -ra flags <<<"${WHAT_IF_FLAGS:-}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

helm get manifest "$release" --namespace "$namespace" >"$work/old.yaml"
# Unlike helm template, a dry run honours --reuse-values and the chart's lookups. Its JSON keeps the notes apart.
helm upgrade "$release" "$@" --namespace "$namespace" --dry-run=server --output json | node -e '
  const { manifest, hooks = [] } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
  console.log([manifest, ...hooks.map((hook) => hook.manifest)].join("\n---\n"));
' >"$work/new.yaml"

pv-auditor what-if --from "$work/old.yaml" --to "$work/new.yaml" --namespace "$namespace" --via helm \
  --fail-on "${FAIL_ON:-destroyed,unknown}" ${flags[@]+"${flags[@]}"}
helm upgrade "$release" "$@" --namespace "$namespace"
