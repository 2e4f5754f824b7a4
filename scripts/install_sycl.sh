#!/usr/bin/env bash
# Installs DPC++ and its OpenCL CPU device from conda-forge into PREFIX.
# Usage: scripts/install_sycl.sh VERSION PREFIX
set -euo pipefail
version=$1
prefix=$2
[[ -x $prefix/bin/icpx ]] && exit 0

for installer in micromamba mamba conda; do
  command -v $installer >/dev/null || continue
  exec $installer create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "dpcpp_linux-64=$version"
done
echo "The SYCL compiler comes from conda-forge. Install micromamba, mamba or conda, and try again." >&2
exit 1
