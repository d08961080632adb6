#!/usr/bin/env bash
# Usage: create_packages.sh BUNDLE_DIRECTORY VERSION OUTPUT_DIRECTORY
# Create the .tar.xz archive and the .deb. build.py runs it.
set -euo pipefail
umask 022
bundle_directory=$1 version=$2 output_directory=$3
script_directory=$(dirname "$0")
staging_directory=$(mktemp -d)
trap 'rm -rf "$staging_directory"' EXIT

install_desktop_files() {
    local share_directory=$1
    install -Dm644 "$script_directory/regdesk.desktop" -t "$share_directory/applications"
    install -Dm644 "$script_directory/regdesk.xml" -t "$share_directory/mime/packages"
    install -Dm644 "$script_directory/../../resources/icons/regdesk.svg" \
        -t "$share_directory/icons/hicolor/scalable/apps"
}

cp -a "$bundle_directory" "$staging_directory/RegDesk"
install_desktop_files "$staging_directory/RegDesk/share"
install "$script_directory/add-to-menu" "$staging_directory/RegDesk"
XZ_OPT="-3 -T0" tar -C "$staging_directory" --owner=0 --group=0 \
    -cJf "$output_directory/RegDesk-$version-linux-$(uname -m).tar.xz" RegDesk

deb_root=$staging_directory/deb
mkdir -p "$deb_root"/{DEBIAN,opt,usr/bin,usr/share/doc/regdesk}
cp -a "$bundle_directory" "$deb_root/opt/regdesk"
ln -s /opt/regdesk/regdesk "$deb_root/usr/bin/regdesk"
cp "$bundle_directory/_internal/regdesk/_resources/third-party-notices.txt" \
    "$deb_root/usr/share/doc/regdesk"
install_desktop_files "$deb_root/usr/share"
cat >"$deb_root/DEBIAN/control" <<END
Package: regdesk
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: RegDesk
Installed-Size: $(du -sk "$deb_root" | cut -f1)
Depends: libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d' ' -f2))
Recommends: xkb-data, fontconfig-config
Section: science
Priority: optional
Description: offline workbench for regularised linear and logistic regression
 Reads a table, tunes the penalty by validation, and exports the model.
END
dpkg-deb --root-owner-group -Zxz -z3 --build "$deb_root" "$output_directory" >/dev/null
