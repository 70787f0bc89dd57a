# shellcheck shell=bash
# The set-up that scripts/run, scripts/test and .ci/run share. It keeps to macOS's bash 3.2,
# and prints only to standard error, so that standard output is the program's alone.

project=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
environment=$project/.venv

qt_packages=(
    libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libdbus-1-3 libfontconfig1 fonts-dejavu-core
    libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-xinerama0 libxcb-xkb1
)

say() { printf 'plumbline: %s\n' "$*" >&2; }

has() { command -v "$1" >/dev/null 2>&1; }

set_up_app() { sync_environment plumbline --no-dev; }

# A failure is no reason to stop: the libraries may be there under other names.
set_up_qt() { install_missing "${qt_packages[@]}" "$@" || true; }

set_up_tests() {
    sync_environment pytest
    set_up_qt xvfb xauth
}

# Usage: sync_environment PROGRAM [UV OPTION…], where PROGRAM is one that the sync provides.
sync_environment() {
    local program=$1 stamp=$environment/.synced-$1 wanted
    shift
    # Even with nothing to do, uv would check every module's bytecode.
    wanted="$project $(cat "$project/.python-version" "$project/pyproject.toml" "$project/uv.lock" | cksum)"
    if [ -x "$environment/bin/python" ] && [ -x "$environment/bin/$program" ] &&
        [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    find_uv
    say "Installing the locked dependencies into $environment."
    UV_PROJECT_ENVIRONMENT=$environment "$uv" sync --project "$project" --locked --inexact "$@" >&2
    # uv compiles the dependencies but not the checkout, which would start a fifth slower.
    "$environment/bin/python" -m compileall -q "$project/core" "$project/gui" >&2 || true
    printf '%s\n' "$wanted" >"$stamp"
}

# Sets $uv.
find_uv() {
    uv=uv
    # A version manager's shim can be on PATH and still not run.
    if ! uv --version >/dev/null 2>&1; then
        uv=$project/.uv/bin/uv
        "$uv" --version >/dev/null 2>&1 || install_uv
    fi
}

install_uv() {
    local python
    python=$(find_python)
    say "Installing uv from PyPI into $project/.uv."
    rm -rf "$project/.uv"
    if ! "$python" -m pip --version >/dev/null 2>&1; then
        if "$python" -m venv "$project/.uv/pip" >/dev/null 2>&1; then
            python=$project/.uv/pip/bin/python
        else
            install_missing python3-pip || true # Debian's Python comes without pip and venv.
        fi
    fi
    # With --target, pip leaves the system's packages alone, so an externally managed one agrees.
    PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1 \
        "$python" -m pip install --quiet --only-binary :all: --target "$project/.uv" uv >&2 || {
        say "Could not install uv. Install it yourself, then run this again."
        return 1
    }
}

find_python() {
    local name
    for name in python3 python python3.15 python3.14; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 14))' >/dev/null 2>&1; then
            echo "$name"
            return
        fi
    done
    say "Python 3.14 or later is needed, and none is on PATH."
    return 1
}

# On Debian or Ubuntu, installs those of the named system packages that are missing.
install_missing() {
    has apt-get && has dpkg-query || return 0
    local present package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    # A renamed package, such as libglib2.0-0t64, provides its old name.
    present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | grep '^installed ' | tr ',\n' '  ')
    for package in "$@"; do
        case $present in *" $package "*) ;; *) missing+=("$package") ;; esac
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing system packages: ${missing[*]}."
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    # One stale source fails the update, while the others may still serve.
    "${as_root[@]}" apt-get update -qq >&2 </dev/null || true
    "${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}" >&2 </dev/null || {
        say "Could not install them. As root, run: apt-get install ${missing[*]}"
        return 1
    }
}
