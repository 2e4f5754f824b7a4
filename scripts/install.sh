#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages of some groups, or prints the one line that would.
# Usage: scripts/install.sh GROUP...   where a group is build, test, cross, lint, open3d or peers.
set -euo pipefail

wanted=()
for group in "$@"; do
  case $group in
    build) wanted+=(g++ cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev) ;;
    test) wanted+=(ccache libblas-test libgtest-dev python3-dev python3-venv) ;;
    cross)
      wanted+=(clang-19 clang-tools-19 lld-19 libamdhip64-dev qemu-user)
      [[ $(uname -m) == aarch64 ]] || wanted+=(g++-aarch64-linux-gnu googletest)
      ;;
    lint) wanted+=(clang-19 clang-format-19 libclang-rt-19-dev libomp-19-dev git) ;;
    open3d) wanted+=(libegl1 libgl1 libusb-1.0-0) ;;
    peers) wanted+=(libopenblas-dev libdnnl-dev) ;;
    *) echo "install.sh: there is no group \"$group\"" >&2 && exit 2 ;;
  esac
done

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
  # sudo may ask for a password only where someone can type it.
  if command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
    as_root=(sudo)
  else
    echo "Some packages are missing. Run this, and then try again:" >&2
    echo "  sudo apt-get update && sudo apt-get install ${missing[*]}" >&2
    exit 1
  fi
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
