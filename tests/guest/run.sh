#!/bin/bash
# Tests a countersign binary as an ordinary user on cgroup v2, in one guest after another.
set -euo pipefail

usage='usage: run.sh BINARY [KERNEL/MODE[/PROCESSORS]]...

Prints a line for each assertion, then "N passed, N failed". With no guest named it boots every mode
of boot.sh on both kernels. A guest with more than two processors tests only that pools fit.'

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

for guest in "${guests[@]}"; do
    IFS=/ read -r kernel mode processors <<<"$guest"
    started=$SECONDS
    {
        GUEST_CPUS=${processors:-2} "$here/boot.sh" "$kernel" "$mode" "$scratch/payload" ||
            echo "FAILED  the guest finishes its scenarios"
    } | sed -uE "s#^(ok|FAILED) +#&$guest: #" | tee -a "$scratch/lines"
    echo "        $guest took $((SECONDS - started)) s"
done

passed=$(grep -c '^ok ' "$scratch/lines") || true
failed=$(grep -c '^FAILED ' "$scratch/lines") || true
echo "$passed passed, $failed failed"
((passed > 0 && failed == 0))
