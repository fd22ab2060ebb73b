#!/bin/bash
# Builds what boot.sh needs: QEMU, Debian's 6.1 and 6.12 kernels and a root image; and the same for AArch64.
# Needs root on Debian 12, unless everything is already built.
#
# The results go to $GUEST_CACHE (default: target/guest). A part is rebuilt when this script or a
# file it bakes in changes. Delete the cache to pick up newer packages.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export PATH=$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive

here=$(dirname "$(realpath "$0")")
cache=$(realpath -m "${GUEST_CACHE:-$here/../../target/guest}")

main() {
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
    part qemu build_qemu
    part 6.1 build_kernel initramfs-init
    part 6.12 build_kernel initramfs-init
    part root build_root bare-init run-payload payload.service
    part arm64 build_kernel initramfs-init
    part root-arm64 build_foreign_root bare-init run-payload
}

# part NAME BUILDER [FILE...]: unless NAME is up to date with this script and the FILEs in image/,
# runs BUILDER NAME in a scratch folder and keeps what it leaves in out/.
part() {
    local name=$1 builder=$2 scratch=$cache/scratch stamp
    stamp=$(cd "$here/image" && cat ../build.sh "${@:3}" | sha256sum)
    [[ -f $cache/$name/stamp && $(<"$cache/$name/stamp") == "$stamp" ]] && return

    echo "guest: building $name" >&2
    # An interrupted mmdebstrap can leave the machine's /dev mounted in the scratch folder.
    rm -rf --one-file-system "$scratch"
    mkdir -p "$scratch/out"
    trap 'tail -n 30 "$cache/build.log" >&2; echo "guest: build failed, see $cache/build.log" >&2' EXIT
    (cd "$scratch"; install_tools; "$builder" "$name") >"$cache/build.log" 2>&1 9>&-
    trap - EXIT
    tools_installed=yes
    echo "$stamp" >"$scratch/out/stamp"
    rm -rf "${cache:?}/$name"
    mv "$scratch/out" "$cache/$name"
    rm -rf --one-file-system "$scratch"
}

tools_installed=no
install_tools() {
    [[ $tools_installed == yes ]] && return
    ((EUID == 0)) || { echo "building installs packages: run $0 as root"; exit 1; }
    apt-get update
    apt-get -o DPkg::Lock::Timeout=300 install -y --no-remove --no-upgrade --no-install-recommends \
        cpio e2fsprogs kmod mmdebstrap xz-utils
}

# Unpacked, because installing QEMU removes a newer qemu-utils. The empty package status makes apt
# fetch every library too, so the result does not depend on what this machine has installed.
build_qemu() {
    local deb
    mkdir partial
    touch status
    apt-get install -y --download-only --no-install-recommends -o Dir::State::status="$PWD/status" \
        -o Dir::Cache="$PWD" -o Dir::Cache::archives="$PWD" qemu-system-x86 qemu-system-arm
    for deb in *.deb; do dpkg-deb -x "$deb" out; done
}

build_kernel() {
    local series=$1 meta=linux-image-$1-amd64 package release module apt=()
    # The release's own kernel has no series in its name.
    [[ $series == 6.1 ]] && meta=linux-image-amd64
    if [[ $series == arm64 ]]; then
        series=6.1 meta=linux-image-arm64
        mkdir -p lists/partial
        touch status
        apt=(-o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State::lists="$PWD/lists"
            -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD")
        apt-get "${apt[@]}" update
    fi
    package=$(apt-cache "${apt[@]}" depends "$meta" | awk '$1 == "Depends:" { print $2 }')
    release=${package#linux-image-}
    [[ $release == "$series".* ]] || { echo "apt offers '$package' for $meta, not Linux $series"; exit 1; }

    apt-get "${apt[@]}" download "$package" busybox-static
    dpkg-deb -x "$package"_*.deb kernel
    dpkg-deb -x busybox-static_*.deb busybox
    cp "kernel/boot/vmlinuz-$release" out/vmlinuz

    mkdir -p initramfs/{bin,dev,modules,root}
    cp busybox/bin/busybox initramfs/bin/
    install "$here/image/initramfs-init" initramfs/init
    [[ -d kernel/lib ]] || ln -s usr/lib kernel/lib
    depmod -b kernel "$release"
    # Nothing can load a module later: ext4 asks for crc32c, and systemd for the last two.
    modprobe -C /dev/null -d "$PWD/kernel" -S "$release" --show-depends -a \
        virtio_pci virtio_blk virtio_console crc32c_generic ext4 overlay autofs4 binfmt_misc |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            # Unpacked here, where it is not emulated.
            xz -dcf "$module" >"initramfs/modules/$(basename "$module" .xz)"
            basename "$module" .xz >>initramfs/modules/order
        done
    (cd initramfs && find . | cpio --quiet -o -H newc) >out/initramfs
}

describe_apt() {
    # shellcheck disable=SC2016 # apt expands these fields.
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
        'Created-By: Packages' 'Origin: Debian' 'Component: main' | sort -u >sources.list
    # mmdebstrap does not read the machine's apt settings, which may name a proxy.
    apt-config dump Acquire::http Acquire::https >apt.conf
}

build_root() {
    describe_apt
    mmdebstrap --variant=essential --aptopt="$PWD/apt.conf" \
        --include=systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd \
        --include=git,python3,procps,util-linux,mount,passwd,netbase,mawk,sudo \
        bookworm root - <sources.list

    chroot root useradd --uid 1000 --create-home --shell /bin/bash tester
    # For running the fixes that doctor prints.
    echo 'tester ALL=(ALL) NOPASSWD: ALL' >root/etc/sudoers.d/tester
    install -m 644 "$here/image/payload.service" root/etc/systemd/system/
    finish_root
}

# No program of another architecture can run here, so the packages are only unpacked, and there is no systemd.
build_foreign_root() {
    local folder
    describe_apt
    mmdebstrap --variant=extract --architectures=arm64 --aptopt="$PWD/apt.conf" \
        --include=base-files,bash,dash,coreutils,findutils,grep,sed,hostname,libc-bin \
        --include=git,python3,procps,util-linux,mount bookworm root - <sources.list
    for folder in bin sbin lib; do
        cp -a --remove-destination "root/$folder/." "root/usr/$folder/"
        rm -r "root/${folder:?}"
        ln -s "usr/$folder" "root/$folder"
    done
    # Bytecode is the same on every architecture.
    /usr/bin/python3 -m compileall -q -s root -p / root/usr/lib/python3.11
    printf '%s\n' root:x:0:0::/root:/bin/bash tester:x:1000:1000::/home/tester:/bin/bash >root/etc/passwd
    printf '%s\n' root:x:0: tester:x:1000: >root/etc/group
    install -d -o 1000 -g 1000 root/home/tester
    mkdir -p root/usr/local/sbin root/etc/default
    finish_root
}

finish_root() {
    echo guest >root/etc/hostname
    echo '127.0.0.1 localhost guest' >root/etc/hosts
    echo LANG=C.UTF-8 >root/etc/default/locale
    : >root/etc/resolv.conf
    mkdir root/payload
    install "$here"/image/{bare-init,run-payload} root/usr/local/sbin/
    mke2fs -q -t ext4 -E lazy_itable_init=0 -d root out/root.img 4G
}

main
