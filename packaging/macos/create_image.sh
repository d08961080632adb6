#!/usr/bin/env bash
# Usage: create_image.sh APP_PATH IMAGE_PATH
# Create a disk image that contains the app. build.py runs it.
#
# If MACOS_SIGNING_IDENTITY is set, PyInstaller has signed the app with the hardened runtime, and
# this signs the image. If APPLE_ID, APPLE_TEAM_ID and APPLE_APP_PASSWORD are set, it notarises both.
set -euo pipefail
app_path=$1 image_path=$2
staging_directory=$(mktemp -d)
trap 'rm -rf "$staging_directory"' EXIT

notarize_file() {
    xcrun notarytool submit "$1" --wait \
        --apple-id "$APPLE_ID" --team-id "$APPLE_TEAM_ID" --password "$APPLE_APP_PASSWORD"
}

codesign --verify --deep --strict "$app_path"
if [ -n "${APPLE_ID:-}" ]; then
    # Staple a ticket to the app too, so that it opens offline after being copied from the image.
    ditto -c -k --keepParent "$app_path" "$staging_directory/app.zip"
    notarize_file "$staging_directory/app.zip"
    xcrun stapler staple "$app_path"
fi

ditto "$app_path" "$staging_directory/image/RegDesk.app"
ln -s /Applications "$staging_directory/image/Applications"
hdiutil create -volname RegDesk -srcfolder "$staging_directory/image" -format ULFO -ov "$image_path"

if [ -n "${MACOS_SIGNING_IDENTITY:-}" ]; then
    codesign --sign "$MACOS_SIGNING_IDENTITY" --timestamp "$image_path"
fi
if [ -n "${APPLE_ID:-}" ]; then
    notarize_file "$image_path"
    xcrun stapler staple "$image_path" # fails if notarisation was rejected
fi
