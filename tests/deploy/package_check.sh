#!/bin/bash
# The first request must work from the package, from a C program built against the package's
# library, and from `make run` in a fresh clone of HEAD. The package is installed under a
# temporary root, so this needs no privileges and leaves nothing behind.
# Usage: tests/deploy/package_check.sh PACKAGE.deb
set -euo pipefail
package=$(realpath "$1")
project=$PWD
request=$project/deploy/first-request.json
scratch=$(mktemp -d)
root=$scratch/root
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
export RELAXD_PORT=0 RELAXD_STORE=$scratch/store RELAXD_LOG=errors

expect_first_reply() {
    python3 -c '
import json, sys
probabilities, count = json.load(sys.stdin)["result"]["fields"]
assert count["data"] == [6] and abs(probabilities["data"][5] - 0.6336913) < 1e-6'
    echo "ok: $1"
}

# Starts a command, and waits until it has printed a line that matches.
start() {
    local pattern=$1
    shift
    : >output
    "$@" >output &
    daemon=$!
    until grep -q "$pattern" output; do
        kill -0 "$daemon"
        [ $SECONDS -lt 1200 ]
        sleep 0.1
    done
}

stop() {
    kill "$daemon"
    wait "$daemon" || true
    daemon=
}

apt-get install --simulate -qq "$package" >/dev/null
echo "ok: the dependencies can be met"

mkdir -p "$root/var/lib/dpkg"
PATH=$PATH:/usr/sbin:/sbin dpkg --root="$root" --log=/dev/null --force-not-root \
    --force-script-chrootless --force-depends --install "$package" >dpkg.log 2>&1 ||
    { cat dpkg.log; exit 1; }
start listening "$root/usr/bin/relaxd"
curl -sS --noproxy '*' "$(cut -d' ' -f3 output)/v1/run" --data-binary "@$request" |
    expect_first_reply "the installed daemon"
"$root/usr/bin/relaxctl" run "$request" --format json --url "$(cut -d' ' -f3 output)" |
    expect_first_reply "the installed client"
stop

libraries=$(dirname "$root"/usr/lib/*/librelax.so)
flags=$(PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_PATH=$libraries/pkgconfig \
    PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1 pkg-config --cflags --libs relax)
# shellcheck disable=SC2086
cc -Wall -Werror "$project/tests/deploy/embed.c" $flags -o embed
LD_LIBRARY_PATH=$libraries ./embed <"$request" | expect_first_reply "a C program, by pkg-config"

sed "s|^ExecStart=|&$root|" "$root/lib/systemd/system/relaxd.service" >relaxd.service
findings=$(MANPATH=$root/usr/share/man systemd-analyze verify ./relaxd.service 2>&1 || echo failed)
[ -z "$findings" ] || { echo "$findings"; exit 1; }
echo "ok: systemd-analyze verify"

git clone --quiet "file://$project" clone
start "is serving" env -u MAKEFLAGS make --silent -C clone run
sed -n '/^{/,/^$/p' output | expect_first_reply "make run in a fresh clone"
stop
