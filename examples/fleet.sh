#!/bin/bash
# Starts PostgreSQL, a service and two workers on this machine, and runs examples/greeter through them.
# All that it makes is in one temporary folder, which goes when it ends.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."

PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
command -v initdb >/dev/null || { echo "This needs PostgreSQL: sudo apt install postgresql" >&2; exit 2; }
if [[ -z ${COUNTERSIGN:-} ]]; then
    cargo build --no-default-features
    COUNTERSIGN=$(realpath "${CARGO_TARGET_DIR:-target}/debug/countersign")
fi

folder=$(mktemp -d) started=()
chmod 711 "$folder"
# PostgreSQL will not run as root.
as_postgres=()
((EUID)) || as_postgres=(setpriv --reuid nobody --regid nogroup --clear-groups)
stop() {
    ((${#started[@]})) && kill "${started[@]}" 2>/dev/null
    wait
    [[ -f $folder/postgres/postmaster.pid ]] && (cd / && "${as_postgres[@]}" pg_ctl stop -s -m fast -D "$folder/postgres")
    chmod -R u+w "$folder" && rm -rf "$folder"
}
trap 'set +e; stop' EXIT
on() { COUNTERSIGN_HOME=$folder/$1 "$COUNTERSIGN" "${@:2}"; }

echo "Starting PostgreSQL, on a socket that only this account can reach."
mkdir -m 700 "$folder/postgres"
((EUID)) || chown nobody "$folder/postgres"
(
    cd /
    "${as_postgres[@]}" initdb -D "$folder/postgres" -U countersign -A trust -E UTF8 --no-locale --no-sync >/dev/null
    "${as_postgres[@]}" pg_ctl start -s -w -D "$folder/postgres" -l "$folder/postgres/log" -o "-h '' -k $folder/postgres"
)
fleet="[fleet]
database = 'postgres://countersign@/postgres?host=$folder/postgres'"

mkdir "$folder"/{service,one,two,workers}
cat >"$folder/service/config.toml" <<END
$fleet
worker_keys = ['$folder/workers']
[service]
allow_execution = true
allow_visitors = false
socket = '$folder/socket'
approvers = ['$EUID']
END
python3 -m pip install -q --disable-pip-version-check --no-deps --target "$folder/pgmq" pgmq 2>"$folder/pip.log" ||
    { cat "$folder/pip.log" >&2; exit 2; }
on service fleet init --pgmq "$folder/pgmq/pgmq/sql/pgmq.sql"

on service key --all >"$folder/service.pem"
for worker in one two; do
    printf '%s\n' "$fleet" "service_keys = ['$folder/service.pem']" >"$folder/$worker/config.toml"
    on "$worker" key --all >"$folder/workers/$worker.pem"
done
for start in 'service serve' 'one worker' 'two worker'; do
    name=${start% *}
    COUNTERSIGN_HOME=$folder/$name "$COUNTERSIGN" "${start#* }" >"$folder/$name.out" 2>"$folder/$name.log" &
    started+=($!)
    until [[ -s $folder/$name.out ]]; do
        kill -0 $! 2>/dev/null || { cat "$folder/$name.log" >&2; exit 2; }
        sleep 0.1
    done
done
on service fleet workers
echo

mkdir "$folder/greeter"
cp -r examples/greeter/. "$folder/greeter"
cd "$folder/greeter"
git init -q -b main && git add -A
git -c user.name=example -c user.email=example@example.invalid -c commit.gpgsign=false commit -q --no-verify -m Greet
export COUNTERSIGN_RUNNER=unix:$folder/socket
on you run
on you export last --to "$folder/receipt" >/dev/null
on you key >"$folder/pool.pem"
echo
echo "A worker signed the receipt. The service's key is enough to verify it:"
on you verify "$folder/receipt" --key "$folder/pool.pem"
