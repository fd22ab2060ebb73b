#!/bin/sh
# While their units are still there, so that they end their checks and sign the receipts.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl stop countersign.service countersign-worker.service || true
fi
