#!/usr/bin/env bash
# Installs what the end-to-end tests and the benchmark run, unless it is there already: about 2 GB, once.
set -euo pipefail

tools=${PV_AUDITOR_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/pv-auditor-tools}
if [[ ! -e $tools/.complete ]]; then
  command -v micromamba >/dev/null || {
    echo "These tests need micromamba, to install their programs from conda-forge." >&2
    exit 1
  }
  micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
    kubernetes-server kubernetes-client etcd moto flask flask-cors awscli cfn-lint nodejs=24
  touch "$tools/.complete"
fi

missing=()
for program in chromium openssl unzip curl; do command -v "$program" >/dev/null || missing+=("$program"); done
if ((${#missing[@]} > 0)); then
  [[ $(id -u) == 0 ]] || {
    echo "Install these first: sudo apt-get install ${missing[*]}" >&2
    exit 1
  }
  apt-get update --quiet=2
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends "${missing[@]}"
fi
