#!/bin/bash
# Builds countersign for another platform with zig, which needs no SDK of Apple's. Prints the program's path.
set -euo pipefail

usage='usage: cross.sh aarch64-apple-darwin|aarch64-unknown-linux-gnu [CARGO OPTION]...

Needs micromamba and Python. Its tools go to CROSS_CACHE (default: target/cross).'

[[ ${1:-} =~ ^aarch64-(apple-darwin|unknown-linux-gnu)$ ]] || { echo "$usage" >&2; exit 2; }
cd "$(dirname "$(realpath "$0")")/.."
target=$1 cache=$(realpath -m "${CROSS_CACHE:-target/cross}")
built=${CARGO_TARGET_DIR:-target}/cross-built

rust=1.96.0
[[ -x $cache/rust/bin/rustc ]] || micromamba create -q -y -p "$cache/rust" -c conda-forge --no-deps \
    {rust,rust-src,rust-std-{"$(uname -m)-unknown-linux-gnu",aarch64-apple-darwin}}="$rust" >&2
# conda-forge lacks this compiler's standard library for AArch64 Linux, so it is built from its source.
standard=()
[[ $target == *darwin ]] || { export RUSTC_BOOTSTRAP=1; standard=(-Zbuild-std); }
# An older zig crashes while it links this program for macOS.
[[ -x $cache/zig/bin/cargo-zigbuild ]] ||
    { python3 -m venv "$cache/zig" && "$cache/zig/bin/pip" install -q ziglang==0.16.0 cargo-zigbuild==0.24.1 >&2; }

PATH=$cache/rust/bin:$cache/zig/bin:$PATH cargo zigbuild --locked "${standard[@]}" --bin countersign \
    --target "$target" --target-dir "$built" "${@:2}" >&2
[[ " ${*:2} " == *" --release "* ]] && profile=release || profile=debug
realpath "$built/$target/$profile/countersign"
