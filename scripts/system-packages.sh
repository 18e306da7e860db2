#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing from the named groups: venv, qt, tests.
# Other systems have these already, or name them differently, and are left alone.
set -eu
command -v apt-get >/dev/null 2>&1 || exit 0

venv="python3-venv"
qt="libegl1 libgl1 libglib2.0-0 libfontconfig1 libfreetype6 libdbus-1-3 libx11-6 libx11-xcb1
    libxkbcommon0 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-shm0 libxcb-sync1 libxcb-util1 libxcb-xfixes0 libxcb-xkb1
    libwayland-client0 libwayland-cursor0"
tests="xvfb xauth poppler-utils librsvg2-bin fonts-liberation"

is_installed() {
    # Newer releases add t64 to some names.
    dpkg-query -W -f '${db:Status-Status}\n' "$1" "$1t64" 2>/dev/null | grep -qx installed
}

missing=""
for group in "$@"; do
    for package in $(eval echo "\$$group"); do
        is_installed "$package" || missing="$missing $package"
    done
done
[ -n "$missing" ] || exit 0

echo "Installing system packages:$missing"
as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo"
{ $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing; } ||
    echo "They could not be installed. If the next step fails, ask an administrator for:$missing" >&2
