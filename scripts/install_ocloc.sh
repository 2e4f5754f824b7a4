#!/usr/bin/env bash
# Unpacks Intel's GPU compiler from Debian unstable into FOLDER, and changes nothing else. It brings
# the C library that it needs, so FOLDER/ocloc starts it under that one's loader.
# Usage: scripts/install_ocloc.sh FOLDER
set -euo pipefail
folder=$(realpath --canonicalize-missing "$1")
[[ -x $folder/ocloc ]] && exit 0

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort --unique | head --lines=1)
if [[ -z $mirror ]]; then
  echo "ocloc comes from a Debian mirror, and apt has none. Elsewhere, name your own: OCLOC=path." >&2
  exit 1
fi

mkdir --parents "$folder/lists/partial"
cd "$folder"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror unstable main" >sources.list
apt_here() {
  apt-get -qq -o APT::Sandbox::User="$(id --user --name)" -o Acquire::Languages=none \
    -o Dir::Etc::sourcelist="$folder/sources.list" -o Dir::Etc::sourceparts=- \
    -o Dir::State::lists="$folder/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$folder" "$@"
}
apt_here update
apt_here download intel-ocloc libigc2 libigdfcl2 libc6 libgcc-s1 libstdc++6 zlib1g
for package in *.deb; do dpkg-deb --extract "$package" .; done
rm --recursive lists ./*.deb

libraries=$folder/usr/lib/x86_64-linux-gnu
printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
  "$libraries/ld-linux-x86-64.so.2" "$libraries:$folder/usr/lib" "$folder"/usr/bin/ocloc-* >ocloc
chmod +x ocloc
