#!/usr/bin/env bash
# A step for GitHub Actions that fails a pull request whose chart would lose data, and annotates the run.
#   examples/pull-request-check.sh CHART [HELM FLAGS]
# For plain manifests, the step is only: pv-auditor lint --format github FOLDER
set -euo pipefail

helm template "$@" | pv-auditor lint --format github -
