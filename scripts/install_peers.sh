#!/usr/bin/env bash
# Installs the benchmarks' CPU peers from conda-forge into PREFIX, or else the distribution's own.
# Usage: scripts/install_peers.sh PREFIX
set -euo pipefail
prefix=$1
[[ -e $prefix/lib/libopenblas.so.0 ]] && exit 0

packages=(openblas onednn)
[[ $(uname -m) == x86_64 ]] && packages+=(mkl-devel libxsmm=1.17)
for installer in micromamba mamba conda; do
  command -v $installer >/dev/null || continue
  $installer create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  # The prefix puts LLVM's OpenMP under GNU's name. Without it, everyone shares the system's.
  rm -f "$prefix"/lib/libgomp.so*
  exit 0
done
echo "No micromamba, mamba or conda was found, so the peers are the distribution's older ones." >&2
exec "$(dirname "$0")/install.sh" peers
