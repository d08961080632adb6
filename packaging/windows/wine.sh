#!/usr/bin/env bash
# Usage: wine.sh WORK_DIRECTORY [build] [check] [tests]
# Build and test the Windows bundle on Linux. WORK_DIRECTORY stores the Wine prefix and a Windows
# Python. Run it under xvfb-run if there is no display.
#
# Requires micromamba, and Debian's wine, wine64, nsis and binutils-mingw-w64-x86-64. It does not
# supply icuuc.dll in the prefix, which Qt loads and Wine 8 lacks.
set -euo pipefail
mkdir -p "$1"
work_directory=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."

python_directory=$work_directory/python
export WINEPREFIX=$work_directory/prefix WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEDLLOVERRIDES="ucrtbase=n,b;winemenubuilder.exe,winedbg.exe=" # a debugger would hang
[ -d "$WINEPREFIX" ] || wine winecfg -v win10
[ -d "$python_directory" ] ||
    micromamba create -qy -p "$python_directory" --platform win-64 -c conda-forge \
        "python=$(cat .python-version)" pip

# Wine 8 lacks the C runtime's complex functions, which NumPy calls, and the ProcessPrng alias,
# which calamine calls. Windows 10 has both, so they go in the prefix and not in the bundle.
system_directory=$WINEPREFIX/drive_c/windows/system32
cp --remove-destination "$python_directory/ucrtbase.dll" "$system_directory"
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$work_directory/random.def"
x86_64-w64-mingw32-ld --shared --entry 0 -o "$system_directory/bcryptprimitives.dll" \
    "$work_directory/random.def"

# Python under Wine cannot use a file as a standard stream, so connect all three to pipes.
run_in_wine() { : | wine "$@" 2>&1 | cat; }

run_python() {
    WINEPATH=$(winepath -w "$python_directory/Library/bin") \
        run_in_wine "$python_directory/python.exe" "$@"
}

build_bundle() {
    local version
    version=$(sed -n 's/^VERSION = "\(.*\)"/\1/p' regdesk/common/version.py)
    run_python packaging/build.py --no-installer
    # Build a 64-bit installer, because a 32-bit one would require wine32.
    makensis -V2 -X"Target amd64-unicode" -DVERSION="$version" packaging/windows/installer.nsi
}

run_tests() {
    local venv_python=$work_directory/tests/Scripts/python.exe
    run_python -m venv --clear "$(winepath -w "$work_directory/tests")"
    run_in_wine "$venv_python" -m pip install -q -c packaging/constraints.txt '.[test]'
    run_in_wine "$venv_python" -m pytest -q --ignore tests/gui
}

for step in "$@"; do
    case $step in
    build) build_bundle ;;
    check) run_python packaging/windows/check_installer.py ;;
    tests) run_tests ;;
    *)
        echo "A step must be build, check or tests; got '$step'." >&2
        exit 2
        ;;
    esac
done
