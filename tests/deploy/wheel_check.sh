#!/bin/bash
# The wheel must work under a root that has Python and none of the libraries that relaxd links.
# It needs user namespaces, and leaves nothing behind.
# Usage: tests/deploy/wheel_check.sh PYTHON WHEEL
set -euo pipefail
python=$(realpath "$1")
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
standard=$("$python" -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')

mkdir -p "$root"/{dev,proc,tmp,work}
tar --create --dereference --exclude={site-packages,test,__pycache__} --directory / \
    "${python#/}" "${standard#/}" | tar --extract --directory "$root"
"$python" -m venv "$root/work/venv"
"$root/work/venv/bin/pip" install --quiet --disable-pip-version-check "$2"
# NumPy's wheel counts on the system's C++ library. Python's own modules bring the rest.
ldd "$python" "$standard"/lib-dynload/*.so "$root"/work/venv/lib/*/site-packages/numpy/_core/*.so |
    grep -o '[[:space:]]/[^ ]*' | tr -d '[:blank:]' | grep -v "^$root" | sort -u |
    xargs cp --parents --dereference --target-directory "$root"
cp --parents --dereference "$(ldconfig -p | awk '/libpthread.so.0/ {print $NF; exit}')" "$root"
if find "$root" -path "$root/work" -prune -o -name 'libmicrohttpd*' -print -o -name 'libcjson*' -print |
    grep .; then
    exit 1
fi
# The environment's scripts name it by the path that it was made at.
mkdir -p "$root$root"
ln -s /work "$root$root/work"
for link in "$root"/work/venv/bin/python*; do
    ln -sf "$python" "$link"
done

cp tests/http/exported_by_torch/net.onnx "$root/work"
cat >"$root/work/use.py" <<'END'
import subprocess
import relaxd

check = ["/work/venv/bin/relaxctl", "check", "--local", "--strict", "/work/net.onnx"]
assert subprocess.run(check, capture_output=True).returncode == 1
subprocess.run([*check, "--assume", "seq <= 512"], check=True)
with relaxd.serve() as client:
    assert client.run("fn main(x: float32[n]) { return sum(x) }", {"x": [1, 2]}) == 3
END
# shellcheck disable=SC2016
unshare --map-root-user --mount sh -ec '
    mount --rbind /dev "$0/dev"
    mount --rbind /proc "$0/proc"
    exec chroot "$0" /work/venv/bin/python /work/use.py' "$root"
echo "ok: the wheel, under a root without our libraries"
