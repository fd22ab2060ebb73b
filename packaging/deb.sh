#!/usr/bin/env bash
# Makes a .deb of a built countersign, and prints its path.
# usage: packaging/deb.sh [BINARY [FOLDER]]   With no BINARY, it builds one.
set -euo pipefail
umask 022
root=$(realpath "$(dirname "$0")/..")
[ $# -gt 0 ] || cargo build --locked --release --package countersign --manifest-path "$root/Cargo.toml" --target-dir "$root/target"
binary=$(realpath "${1:-$root/target/release/countersign}")
out=$(realpath -m "${2:-$root/target/dist}")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$stage"

install -D -s "$binary" package/usr/bin/countersign
cd package
install -D -m 644 -t usr/lib/systemd/system "$root"/sandbox-profiles/countersign{,-worker}.service
install -D -m 644 "$root/sandbox-profiles/countersign.apparmor" usr/share/countersign/countersign.apparmor
"$binary" manual-pages usr/share/man/man1
gzip -9n usr/share/man/man1/*.1
for completion in bash:bash-completion/completions/countersign zsh:zsh/vendor-completions/_countersign \
  fish:fish/vendor_completions.d/countersign.fish; do
  "$binary" completions "${completion%%:*}" | install -D -m 644 /dev/stdin "usr/share/${completion#*:}"
done
docs=usr/share/doc/countersign
python3 "$root/packaging/notices.py" "$docs" countersign
cp -r "$root"/{README.md,SECURITY.md,docs} "$docs"
mkdir "$docs/examples" && cp -r "$root/examples/ci" "$docs/examples"
chmod -R u=rwX,go=rX "$docs"

# dpkg-shlibdeps insists on a source package around it. It prints nothing for a static binary.
libraries=$(cd .. && install -D /dev/null debian/control && dpkg-shlibdeps -O package/usr/bin/countersign)
libraries=${libraries#shlibs:Depends=}
version=$("$binary" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
size=$(du -sk . | cut -f1)
for script in postinst prerm postrm; do
  install -D "$root/packaging/$script.sh" "DEBIAN/$script"
done
find usr -type f -exec md5sum {} + > DEBIAN/md5sums
cat > DEBIAN/control <<END
Package: countersign
Version: $version
Architecture: $architecture
Maintainer: ${DEBEMAIL:-The countersign maintainers}
Installed-Size: $size
Depends: ${libraries:+$libraries, }git
Recommends: openssh-client, ca-certificates
Section: devel
Priority: optional
Description: approved, sandboxed checks with signed receipts
 An agent asks to run a repository's checks at a pinned commit, a human
 approves that exact plan, a sandbox runs it, and CI verifies the receipt.
END
mkdir -p "$out"
deb=$out/countersign_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build . "$deb" >/dev/null
echo "$deb"
