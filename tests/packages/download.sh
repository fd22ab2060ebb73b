#!/usr/bin/env bash
# Downloads one published source package to FILE, from wherever this machine's package managers get theirs.
# Usage: download.sh pypi|npm|crates|debian NAME VERSION FILE
set -euo pipefail
registry=$1 name=$2 version=$3 file=$4
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

case $registry in
  pypi)
    # Not `pip download`, which would run the package to learn its metadata.
    python3 - "$name" "$version" <<'PYTHON'
import re, sys, urllib.parse, urllib.request
from pip._internal.commands import create_command
name, version = sys.argv[1:]
page = f"{create_command('download').parse_args([])[0].index_url.rstrip('/')}/{name}/"
links = urllib.request.urlopen(page).read().decode()
link = re.search(rf'href="([^"#]*/{name.replace("-", "[-_]")}-{re.escape(version)}\.tar\.gz)', links, re.I)[1]
urllib.request.urlretrieve(urllib.parse.urljoin(page, link), "archive")
PYTHON
    ;;
  npm) mv "$(npm pack --silent --ignore-scripts "$name@$version")" archive ;;
  crates)
    cargo init --quiet --vcs none --name download
    echo "$name = \"=$version\"" >>Cargo.toml
    cargo fetch --quiet
    cp "$(find "${CARGO_HOME:-$HOME/.cargo}/registry/cache" -name "$name-$version.crate" -print -quit)" archive
    ;;
  debian)
    # The source lies in the pool beside the binary package, so no deb-src line is needed.
    for binary in "$name-dev" "lib$name-dev" "lib$name-java"; do
      if apt-cache show "$binary" >/dev/null 2>&1; then break; fi
    done
    address=$(apt-get download --print-uris "$binary" | cut -d"'" -f2)
    fetch() { /usr/lib/apt/apt-helper -o APT::Sandbox::User="$(id -un)" download-file "${address%/*}/${name}_$version.orig.tar.$1" "$PWD/archive" >/dev/null; }
    fetch gz 2>/dev/null || fetch xz
    ;;
esac
mv archive "$file"
