#!/bin/bash
# Runs FOLDER/main as an ordinary user in a throw-away guest with pure cgroup v2 and no network.
# Run build.sh first.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

usage='usage: boot.sh 6.1|6.12|arm64 MODE FOLDER

Copies FOLDER to /payload and runs /payload/main as tester. MODE is one of:
  login        a systemd login session, with a user manager and a user bus
  no-userns    the same, with user.max_user_namespaces=0
  delegated    no systemd; tester owns /sys/fs/cgroup/tester and starts in its leaf, shell
  undelegated  the same cgroups, owned by root

arm64 is Linux 6.1 on AArch64, and has only the last two.

Exits with the status of main, or 124 after GUEST_TIMEOUT seconds (default: 600),
or 125 if the guest could not start or died. GUEST_CPUS sets its processors (default: 2).'

fail() {
    echo "boot.sh: $2" >&2
    exit "$1"
}

[[ $# == 3 && $1 =~ ^(6\.12?|arm64)$ && $2 =~ ^(login|no-userns|delegated|undelegated)$ ]] || fail 125 "$usage"
kernel=$1 mode=$2 folder=$3 seconds=${GUEST_TIMEOUT:-600}
cache=$(realpath -m "${GUEST_CACHE:-$(dirname "$(realpath "$0")")/../../target/guest}")
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail 125 "GUEST_TIMEOUT is '$seconds': give a number of seconds"
[[ -f $folder/main && -x $folder/main ]] || fail 125 "$folder/main is not an executable file"
root=root machine=(qemu-system-x86_64) serial=ttyS0
[[ $kernel == arm64 ]] && root=root-arm64 machine=(qemu-system-aarch64 -machine virt -cpu cortex-a72) serial=ttyAMA0
for part in qemu "$root" "$kernel"; do
    [[ -f $cache/$part/stamp ]] || fail 125 "$cache/$part is missing: run tests/guest/build.sh"
done

scratch=$(mktemp -d)
trap 'jobs -pr | xargs -r kill 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# A disk, unlike a shared folder, runs from the guest's page cache and cannot change the original.
megabytes=$(du -sm --apparent-size "$folder/" | cut -f1)
mke2fs -q -t ext4 -O ^has_journal -d "$folder/" "$scratch/payload.img" "$((megabytes + 1024))M" >/dev/null ||
    fail 125 "could not copy $folder to a disk image in $scratch"
cd "$scratch"
touch console output status
# QEMU splits its options at commas, which the cache's path may hold.
ln -s "$cache/$root/root.img" root.img

case $mode in
login | no-userns) init='GUEST_INIT=/sbin/init systemd.unit=payload.service' ;;
*) init='GUEST_INIT=/usr/local/sbin/bare-init' ;;
esac

# thread=single: with a thread for each processor, QEMU 7.2 can go on running a breakpoint that the
# kernel has already patched out of its code, and the guest panics with "Oops: int3". The scheduler is
# patched whenever the first CPU quota is set or the last one goes, so around every check.
# no_timer_check: on a busy host the kernel takes the late timer for a broken one and panics.
qemu=$cache/qemu libraries=$cache/qemu/usr/lib/x86_64-linux-gnu
QEMU_MODULE_DIR=$libraries/qemu timeout --foreground --kill-after 5 "$seconds" \
    "$qemu/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" --library-path "$qemu/lib/x86_64-linux-gnu:$libraries" \
    "$qemu/usr/bin/${machine[0]}" "${machine[@]:1}" -L "$qemu/usr/share/qemu" -L "$qemu/usr/share/seabios" \
    -accel tcg,thread=single -smp "${GUEST_CPUS:-2}" -m 2G -nodefaults -no-user-config -display none -nic none -no-reboot \
    -kernel "$cache/$kernel/vmlinuz" -initrd "$cache/$kernel/initramfs" \
    -append "console=$serial quiet cgroup_no_v1=all no_timer_check panic=-1 GUEST_MODE=$mode $init" \
    -drive file=root.img,format=raw,if=virtio,snapshot=on \
    -drive file=payload.img,format=raw,if=virtio,cache=unsafe \
    -chardev file,id=console,path=console,append=on -serial chardev:console -device virtio-serial \
    -chardev file,id=output,path=output -device virtserialport,chardev=output,nr=1 \
    -chardev file,id=status,path=status -device virtserialport,chardev=status,nr=2 \
    </dev/null >>console 2>&1 &
guest=$!

# Through a file, so that a slow reader cannot lose what the guest wrote just before powering off.
tail -c +1 -f -s 0.1 --pid "$guest" output &
ended=0
wait "$guest" 2>/dev/null || ended=$?
wait

status=$(<status)
[[ $status == 0 ]] && exit 0
{ echo "--- console of the $kernel $mode guest ---"; tail -n 100 console; } >&2
[[ $status =~ ^[0-9]+$ ]] && fail "$status" "main exited with status $status"
((ended == 124)) && fail 124 "the guest was still running after $seconds seconds: raise GUEST_TIMEOUT if it needs longer"
fail 125 "the guest died before main finished (QEMU's status: $ended)"
