#!/usr/bin/env bash
# Installs packages from conda-forge into PREFIX, unless it already has PROGRAM.
# Usage: scripts/install_conda.sh PREFIX PROGRAM PACKAGE...
set -euo pipefail
prefix=$1
program=$2
shift 2
[[ -x $prefix/bin/$program ]] && exit 0

for installer in micromamba mamba conda; do
  command -v $installer >/dev/null || continue
  exec $installer create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
done
echo "$program comes from conda-forge. Install micromamba, mamba or conda, and try again." >&2
exit 1
