#!/usr/bin/env bash
# Runs an icpx link for NVIDIA's GPUs, and leaves its PTX and cubins in FOLDER for CUDA to load.
# DPC++ calls fatbinary in a way that CUDA 13 refuses, so a stand-in takes the files instead.
# Usage: scripts/link_sycl_for_nvidia.sh CUDA_ROOT FOLDER icpx ARGUMENT...
set -euo pipefail
cuda=$1
export TENON_KEPT=$2
shift 2

rm -rf "$TENON_KEPT" && mkdir -p "$TENON_KEPT"
stand_in=$(mktemp -d)
trap 'rm -rf "$stand_in"' EXIT
mkdir "$stand_in/bin"
ln -s "$cuda"/{include,lib64,nvvm} "$stand_in"
ln -s "$cuda/bin/ptxas" "$stand_in/bin"
cat >"$stand_in/bin/fatbinary" <<'END'
#!/usr/bin/env bash
for word; do
  case $word in
    *.fatbin) echo >"$word" ;;
    --image*=*compute_*) cp "${word##*file=}" "$TENON_KEPT/$$.ptx" ;;
    --image*) cp "${word##*file=}" "$TENON_KEPT/$$.cubin" ;;
  esac
done
END
chmod +x "$stand_in/bin/fatbinary"
"$@" --cuda-path="$stand_in"
