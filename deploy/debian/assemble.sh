#!/bin/sh
# Makes a package, beside DIRECTORY, of what `make install` put in DIRECTORY/debian/relaxd.
# Usage: deploy/debian/assemble.sh DIRECTORY VERSION
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
version=$2
root=debian/relaxd
cd "$1"

install -D -m 644 "$here/../systemd/relaxd.default" $root/etc/default/relaxd
install -D -m 644 -t $root/usr/share/doc/relaxd "$here"/../../docs/*.md "$here/../first-request.json"
gzip -9n $root/usr/share/man/man1/*
strip --strip-unneeded $root/usr/bin/* $root/usr/lib/*/librelax.so.* $root/usr/lib/*/relaxd/plugins/*
strip --strip-debug $root/usr/lib/*/librelax.a

install -D -t $root/DEBIAN "$here/postinst" "$here/prerm"
echo /etc/default/relaxd >$root/DEBIAN/conffiles
echo activate-noawait ldconfig >$root/DEBIAN/triggers

# dpkg's tools want a source package's control file and changelog.
cp "$here/control" debian/control
printf 'relaxd (%s) unstable; urgency=medium\n\n  * Release.\n\n -- %s  %s\n' "$version" \
    "$(sed -n 's/^Maintainer: //p' debian/control)" "$(date -R)" >debian/changelog
dpkg-shlibdeps $root/usr/bin/* $root/usr/lib/*/librelax.so.*
dpkg-gencontrol -P$root
dpkg-deb --root-owner-group --build $root ..
