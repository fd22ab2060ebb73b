#!/bin/bash
# Tests a countersign binary as an ordinary user on cgroup v2, in two guests at a time.
set -euo pipefail

usage='usage: run.sh BINARY [KERNEL/MODE[/PROCESSORS]]...

Prints a line for each assertion as each guest ends, then the failures again and "N passed, N failed".
With no guest named it boots every mode of boot.sh on both kernels. A guest with more than two
processors tests only that pools fit. arm64/delegated takes a BINARY for AArch64.'

[[ $# -ge 1 && -f $1 && -x $1 ]] || { echo "$usage" >&2; exit 2; }
here=$(dirname "$(realpath "$0")")
guests=("${@:2}")
((${#guests[@]})) || guests=({6.1,6.12}/{login,delegated,no-userns,undelegated})

"$here/build.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$here/payload" "$scratch/payload"
cp "$1" "$scratch/payload/countersign"
mkdir "$scratch/payload/sandbox-profiles"
cp "$here/../../sandbox-profiles/countersign.service" "$scratch/payload/sandbox-profiles"
cp "$here/../../docs/service.md" "$scratch/payload"

test_in() {
    local guest=$1 kernel mode processors lines
    IFS=/ read -r kernel mode processors <<<"$guest"
    lines=$(mktemp "$scratch/lines.XXXXXX")
    {
        GUEST_CPUS=${processors:-2} "$here/boot.sh" "$kernel" "$mode" "$scratch/payload" 2>&1 ||
            printf '\nFAILED  the guest finishes its scenarios\n'
        echo "        $guest took $SECONDS s"
    } | sed -E "s#^(ok|FAILED) +#&$guest: #" >"$lines"
    flock "$scratch" cat "$lines"
}
export -f test_in
export here scratch
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\0' "${guests[@]}" | xargs -0 -n 1 -P 2 bash -euo pipefail -c 'test_in "$1"' bash

cat "$scratch"/lines.* >"$scratch/lines"
grep '^FAILED ' "$scratch/lines" || true
passed=$(grep -c '^ok ' "$scratch/lines") || true
failed=$(grep -c '^FAILED ' "$scratch/lines") || true
echo "$passed passed, $failed failed"
((passed > 0 && failed == 0))
