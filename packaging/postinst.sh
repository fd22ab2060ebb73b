#!/bin/sh
# The service is not enabled: docs/service.md says what to decide first.
set -e
[ "$1" = configure ] || exit 0

# AppArmor before 4.0 cannot parse the profile, and does not restrict user namespaces either.
profile=/etc/apparmor.d/countersign
if [ -e /etc/apparmor.d/abi/4.0 ]; then
  [ -e "$profile" ] || ln -sf /usr/share/countersign/countersign.apparmor "$profile"
  if aa-enabled --quiet 2>/dev/null; then
    apparmor_parser -r "$profile" || echo "countersign: AppArmor refused its profile; see countersign doctor" >&2
  fi
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
