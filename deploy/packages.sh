#!/bin/sh
# Installs the Debian or Ubuntu packages of some groups, if any are missing, and says which.
# Usage: deploy/packages.sh GROUP...
set -eu

packages_of() {
    case $1 in
    build) echo gcc libc6-dev make pkg-config curl libmicrohttpd-dev libuv1-dev libcjson-dev \
        libgnutls28-dev libseccomp-dev zlib1g-dev libcurl4-openssl-dev libdlpack-dev \
        libunistring-dev mawk binutils ;;
    test) echo libcmocka-dev python3 python3-venv libpython3-dev openssl ;;
    lint) echo git clang-format clang-tidy libopenblas-dev ;;
    bench) echo wrk ;;
    browser) echo chromium fonts-dejavu-core ;;
    emulation) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user libsimde-dev ;;
    export) echo ccache clang cmake mpich libmpich-dev ;;
    fuzz) echo clang libclang-rt-dev ;;
    package) echo dpkg-dev ;;
    deploy-checks) echo git haproxy systemd man-db ;;
    *) echo "$0: unknown group '$1'" >&2 && exit 2 ;;
    esac
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# The flavours of libcurl's headers exclude each other, and any of them will do.
is_satisfied() {
    is_installed "$1" || { [ "$1" = libcurl4-openssl-dev ] && is_installed libcurl4-gnutls-dev; }
}

wanted=
for group in "$@"; do
    wanted="$wanted $(packages_of "$group")"
done

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. Make sure that it has the equivalents of:$wanted"
    exit 0
fi

missing=
for package in $wanted; do
    is_satisfied "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing. As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
echo "Installing missing packages:$missing"
# One unreachable source fails the update, though the others may have all that is needed.
$as_root apt-get update -qq || true
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
