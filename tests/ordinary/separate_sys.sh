# The folder /sys is a file system of its own, which a program that stays on one device does not enter.
set -eu
[ "$(stat -c %d /sys)" != "$(stat -c %d /tmp)" ]
echo ok
