#!/bin/sh
# As root: installs the .deb in a new Debian without Python, runs the self-test as a plain user, and opens the window.
set -eu
deb=$1 root=$2
[ -e "$root/etc/debian_version" ] || debootstrap --variant=minbase bookworm "$root"
cp "$deb" "$root/tmp/petgui.deb"
chroot "$root" /usr/bin/env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive sh -eu <<'INSIDE'
apt-get update -qq
apt-get install -y -qq --no-install-recommends --reinstall /tmp/petgui.deb </dev/null
test -z "$(command -v python3 python)"
id someone >/dev/null 2>&1 || useradd --create-home someone
su someone -c 'petgui self-test' </dev/null
apt-get install -y -qq --no-install-recommends xvfb xauth x11-utils x11-apps </dev/null
su someone -c 'cd && xvfb-run -a -s "-screen 0 1366x768x24" sh -ec "
    petgui --example & sleep 20
    xwininfo -root -tree | grep petgui
    xwd -root -out window.xwd
    kill \$!"' </dev/null
INSIDE
