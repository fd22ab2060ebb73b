#!/bin/sh
# Keys and receipts, in /var/lib/countersign or in a home, are never removed.
set -e
[ "$1" = remove ] || exit 0

profile=/etc/apparmor.d/countersign
if [ "$(readlink "$profile")" = /usr/share/countersign/countersign.apparmor ]; then
  rm "$profile"
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
