#!/usr/bin/env bash
# Usage: check_in_chroot.sh CHROOT_DIRECTORY
# Test the archive and the .deb of dist/ in a minimal Debian 12, as an unprivileged user, without
# Python or a network. Run it as root, under xvfb-run. Requires debootstrap, strace and xdotool.
set -euo pipefail
chroot_directory=$(realpath -m "$1")
cd "$(dirname "$0")/../../dist"
[ -d "$chroot_directory" ] || debootstrap --variant=minbase bookworm "$chroot_directory" >/dev/null
if compgen -G "$chroot_directory/usr/bin/python*"; then exit 1; fi

if [ -z "${REGDESK_IN_NAMESPACE:-}" ]; then
    REGDESK_IN_NAMESPACE=1 exec unshare --net --mount \
        ../packaging/linux/check_in_chroot.sh "$chroot_directory"
fi
user_home="/home/an analyst é"
user_home_on_host=$chroot_directory$user_home
mkdir -p "$chroot_directory/tmp/.X11-unix" "$user_home_on_host"
mount -t proc proc "$chroot_directory/proc"
mount --bind /tmp/.X11-unix "$chroot_directory/tmp/.X11-unix"
mount -t tmpfs home "$user_home_on_host"
install -m644 "$XAUTHORITY" "$user_home_on_host/.Xauthority"
run_as_user=(
    chroot --userspec=65534:65534 "$chroot_directory"
    env -i HOME="$user_home" DISPLAY="$DISPLAY" LANG=C.UTF-8
)

xdotool sleep 3600 & # Xvfb resets, and refuses connections, whenever its last client disconnects
keepalive_pid=$!
trap 'kill $keepalive_pid' EXIT

echo "== The archive"
tar -xf RegDesk-*-linux-*.tar.xz -C "$user_home_on_host"
strace_log=$user_home_on_host/strace.log
strace -f -qq --seccomp-bpf -e trace=socket -e signal=none -o "$strace_log" \
    "${run_as_user[@]}" "$user_home/RegDesk/regdesk" self-test --on-screen
grep -q AF_UNIX "$strace_log" # the X11 socket proves that system calls are being traced
if grep AF_INET "$strace_log"; then exit 1; fi
echo "No internet socket was opened."

for _ in 1 2 3 4 5; do
    start_time_ms=$(date +%s%3N)
    "${run_as_user[@]}" "$user_home/RegDesk/regdesk" &
    regdesk_pid=$!
    until xdotool search --onlyvisible --name '^RegDesk$' >/dev/null; do
        kill -0 "$regdesk_pid"
        sleep 0.02
    done
    echo "The window appeared after $(($(date +%s%3N) - start_time_ms)) ms"
    kill "$regdesk_pid"
    wait "$regdesk_pid" || true
done

echo "== The .deb"
cp regdesk_*.deb "$user_home_on_host/regdesk.deb"
chroot "$chroot_directory" dpkg --install "$user_home/regdesk.deb"
"${run_as_user[@]}" /usr/bin/regdesk self-test | tail -n1
chroot "$chroot_directory" dpkg --purge regdesk
[ ! -e "$chroot_directory/opt/regdesk" ]
