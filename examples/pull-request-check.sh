#!/usr/bin/env bash
# Fails a pull request that would destroy data, or might, and prints a comment for it in Markdown.
#   examples/pull-request-check.sh BASE NAMESPACE helm RELEASE CHART [HELM FLAGS]
#   examples/pull-request-check.sh BASE NAMESPACE kustomize OVERLAY
# BASE is the branch that the pull request goes into, such as origin/main. Give paths relative to the current folder,
# so that each side is rendered from its own files. Set WHAT_IF_FLAGS for more, as in "--context prod --via argocd".
set -euo pipefail

if (($# < 4)) || [[ $3 != helm && $3 != kustomize ]]; then
  sed -n '3,4s/^# */usage: /p' "$0" >&2
  exit 2
fi
base=$1 namespace=$2 tool=$3
shift 3
read -ra flags <<<"${WHAT_IF_FLAGS:-}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

render() {
  if [[ $tool == helm ]]; then helm template "$@" --namespace "$namespace" --dependency-update; else kubectl kustomize "$@"; fi
}
fail() {
  echo "$1" >&2
  exit 2
}

# Against the tip of BASE, whatever others have merged since would look as if this pull request removed it.
merge_base=$(git merge-base "$base" HEAD) || fail "No merge base with $base was found. Fetch the whole history."
mkdir "$work/base"
git -C "$(git rev-parse --show-toplevel)" archive "$merge_base" | tar -x -C "$work/base"

render "$@" >"$work/new.yaml" || fail "The pull request's manifests could not be rendered."
pv-auditor lint --format github "$work/new.yaml" >&2 || lint_status=$?
(cd "$work/base/$(git rev-parse --show-prefix)" && render "$@") >"$work/old.yaml" ||
  fail "The manifests at the merge base could not be rendered. If the app is new, there is nothing to compare yet."

pv-auditor what-if --from "$work/old.yaml" --to "$work/new.yaml" --namespace "$namespace" --format markdown \
  --fail-on "${FAIL_ON:-destroyed,unknown}" ${flags[@]+"${flags[@]}"}
exit "${lint_status:-0}"
