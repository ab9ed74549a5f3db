#!/usr/bin/env bash
# Installs what the end-to-end tests and the benchmark run, unless it is there already: about 3 GB, once.
set -euo pipefail

tools=${PV_AUDITOR_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/pv-auditor-tools}
if [[ ! -e $tools/.complete-3 ]]; then
  command -v micromamba >/dev/null || {
    echo "These tests need micromamba, to install their programs from conda-forge." >&2
    exit 1
  }
  [[ -d $tools/conda-meta ]] && verb=install || verb=create
  micromamba "$verb" --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
    kubernetes-server kubernetes-client etcd moto flask flask-cors awscli cfn-lint nodejs=24 \
    opentofu terraform-provider-aws kubernetes-helm prometheus
  touch "$tools/.complete-3"
fi

missing=()
for program in chromium git openssl unzip curl; do command -v "$program" >/dev/null || missing+=("$program"); done
if ((${#missing[@]} > 0)); then
  [[ $(id -u) == 0 ]] || {
    echo "Install these first: sudo apt-get install ${missing[*]}" >&2
    exit 1
  }
  apt-get update --quiet=2
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends "${missing[@]}"
fi

# conda-forge has no promtool. Debian's is only unpacked, because installing its package would start a server.
if [[ ! -x $tools/bin/promtool ]]; then
  [[ $(id -u) != 0 ]] || apt-get update --quiet=2
  apt-cache show promtool >/dev/null 2>&1 && package=promtool || package=prometheus
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  (cd "$scratch" && apt-get download --quiet=2 "$package" && dpkg-deb --extract ./*.deb .)
  install "$scratch/usr/bin/promtool" "$tools/bin/promtool"
fi
