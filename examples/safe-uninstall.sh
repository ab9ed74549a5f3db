#!/usr/bin/env bash
# Uninstalls a Helm release, unless that would destroy data, or might.
#   examples/safe-uninstall.sh NAMESPACE RELEASE [HELM FLAGS]
# Set FAIL_ON=destroyed,unknown,left to stop at leftovers too, and WHAT_IF_FLAGS for more, as "--no-cloud".
set -euo pipefail

namespace=$1 release=$2
shift 2
if [[ "$* ${WHAT_IF_FLAGS:-} ${!HELM_KUBE*}" =~ --(kube|context|cluster-file|namespace)|(^| )-n|HELM_KUBE ]]; then
  echo "Both commands must look at one place, so choose the cluster with KUBECONFIG and its current context." >&2
  exit 2
fi
read -ra flags <<<"${WHAT_IF_FLAGS:-}"

# Helm uninstalls what its stored manifest holds, whatever the live objects' annotations say.
manifest=$(helm get manifest "$release" --namespace "$namespace" && echo && helm get hooks "$release" --namespace "$namespace")

# A release that is not found, or a failed read, also stops it: a forecast that could not look proves nothing.
pv-auditor what-if --release "$namespace/$release" --from - --fail-on "${FAIL_ON:-destroyed,unknown}" \
  ${flags[@]+"${flags[@]}"} <<<"$manifest"
helm uninstall "$release" --namespace "$namespace" "$@"
