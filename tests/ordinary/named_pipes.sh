# Named pipes, file locks, hard links, a time limit on a child, and output by its path.
set -eu
mkfifo pipe
echo through >pipe &
[ "$(cat pipe)" = through ]
flock lock sh -c '! flock -n lock true'
ln lock alias
[ "$(stat -c %h lock)" = 2 ]
timeout 0.05 sleep 100 || [ $? = 124 ]
df . >/dev/null
echo ok >/dev/stdout
