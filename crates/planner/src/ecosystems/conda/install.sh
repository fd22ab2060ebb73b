#!/bin/sh
# The two stages of a conda-forge layer: install.sh download|build MICROMAMBA CHANNEL PACKAGE...
# micromamba holds each archive to the SHA-256 in the channel's index. Packages' own scripts run only in the build.
set -eu
stage=$1 micromamba=$2 channel=$3
shift 3
layer=$(dirname "$0")
# An installed pip or setuptools could stand in for the project under test.
export MAMBA_ROOT_PREFIX="$layer/root" MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY=false

create() {
  "$micromamba" create --yes --no-rc --prefix "$layer/env" --override-channels --channel "$channel" "$@" >/dev/null
}

if [ "$stage" = download ]; then
  for package in "$@"; do
    first=${package%% or else *}
    # Only the channel's own word that it has no such release brings the second choice, and no fault of the network.
    if [ "$first" != "$package" ] && create --dry-run "$first" 2>&1 | grep -q 'does not exist'; then
      echo "conda-forge has no $first, so this takes ${package##* or else }" >&2
      echo "${package##* or else }"
    else
      echo "$first"
    fi
  done >"$layer/chosen.txt"
  create --download-only --file "$layer/chosen.txt"
  # The build unpacks them again, which is quicker than carrying every file to it.
  rm -rf "$layer/env"
  find "$MAMBA_ROOT_PREFIX/pkgs" -type d -exec test -f {}/info/index.json \; -prune -exec rm -rf {} +
else
  create --offline --file "$layer/chosen.txt"
  # Rust's manual alone has more files than all else in a layer.
  rm -rf "$MAMBA_ROOT_PREFIX" "$layer/env/share/doc"
  # Python would have extensions linked by conda's own linker, which cannot link the host's libraries.
  rm -f "$layer/env/compiler_compat/ld" "$layer/env/share/python_compiler_compat/ld"
  # This folder is what checks get on PATH.
  mkdir "$layer/bin"
  for program in "$layer"/env/bin/*; do
    [ ! -e "$program" ] || ln -s "$program" "$layer/bin"
  done
  while read -r hidden; do
    rm -f "$layer/bin/$hidden" "$layer/bin/$hidden".[0-9]*
  done <"$layer/hidden.txt"
  for packages in "$layer"/env/lib/python3*/site-packages; do
    [ ! -d "$packages" ] || cp "$layer/countersign.pth" "$packages"
  done
fi
