# shellcheck shell=bash
# What the scripts share: installing from packages.txt, and building. It is sourced, not run.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${TREADLE_BUILD:-$root/build}
tools=${XDG_CACHE_HOME:-$HOME/.cache}/treadle-dev

say() {
    printf 'treadle: %s\n' "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

# Prints the comment that opens the calling script when its first argument asks for help.
help_if_asked() {
    if [[ ${1:-} == -h || ${1:-} == --help ]]; then
        sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" | grep -v '^shellcheck'
        exit 0
    fi
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

# listed_packages SOURCE JOB...
listed_packages() {
    awk -v source="$1" -v jobs=" ${*:2} " \
        '$2 == source && index(jobs, " " $1 " ") && !seen[$3]++ { print $3 }' \
        "$root/scripts/packages.txt"
}

# missing_system_packages SOURCE JOB...
missing_system_packages() {
    local package
    for package in $(listed_packages "$@"); do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            echo "$package"
    done
}

apt_as_root() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends
        -o DPkg::Lock::Timeout=120 "$@")
    if ((EUID == 0)); then
        quietly "${command[@]}"
    else
        command -v sudo >/dev/null && quietly sudo "${command[@]}"
    fi
}

# install_system_packages JOB...
install_system_packages() {
    local needed optional package
    if ! command -v apt-get >/dev/null; then
        say "without apt, install the equivalents of these Debian packages yourself:" \
            "$(listed_packages apt "$@" | xargs)"
        return
    fi
    mkdir -p "$tools/tried"
    mapfile -t needed < <(missing_system_packages apt "$@")
    optional=()
    for package in $(missing_system_packages 'apt?' "$@"); do
        [[ -e $tools/tried/$package ]] || optional+=("$package")
    done
    ((${#needed[@]} + ${#optional[@]} > 0)) || return 0

    say "installing with apt:" "${needed[@]}" "${optional[@]}"
    apt_as_root update || say "the package lists could not be refreshed"
    if ((${#needed[@]} > 0)) && ! apt_as_root install "${needed[@]}"; then
        fail "as root, run: apt-get install ${needed[*]}" \
            "(Debian 12, Ubuntu 24.04 and later releases have them all)"
    fi
    for package in "${optional[@]}"; do
        if ! apt_as_root install "$package"; then
            say "going on without $package; to try again, remove $tools/tried/$package"
            touch "$tools/tried/$package"
        fi
    done
}

# Makes the Python environment $tools/JOB, and brings it up to date when the list has changed.
install_python_packages() {
    local folder=$tools/$1 needed package
    local pip=("$folder/bin/python" -m pip install --quiet --disable-pip-version-check)
    mkdir -p "$tools"
    (
        flock 9
        if ! "$folder/bin/python" -c '' 2>/dev/null || [[ ! -e $folder/bin/pip ]]; then
            say "making a Python environment in $folder"
            quietly python3 -m venv --clear "$folder" || exit 1
        fi
        touch "$folder/tried"
        mapfile -t needed < <(listed_packages pip "$1" | grep -vxFf "$folder/tried")
        if ((${#needed[@]} > 0)); then
            say "installing with pip: ${needed[*]}"
            quietly "${pip[@]}" "${needed[@]}" || exit 1
            printf '%s\n' "${needed[@]}" >>"$folder/tried"
        fi
        for package in $(listed_packages 'pip?' "$1" | grep -vxFf "$folder/tried"); do
            say "installing with pip: $package"
            quietly "${pip[@]}" "$package" ||
                say "going on without $package; to try again, remove $folder/tried"
            echo "$package" >>"$folder/tried"
        done
    ) 9>"$folder.lock"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local options=("-DTREADLE_WERROR=${TREADLE_WERROR:-OFF}")
    if [[ ! -e $1/CMakeCache.txt ]]; then
        command -v ninja >/dev/null && options+=(-G Ninja)
        command -v ccache >/dev/null && options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
    fi
    quietly cmake -S "$root" -B "$1" "${options[@]}" "${@:2}"
}

# compile FOLDER TARGET...
compile() {
    say "building in ${1#"$PWD/"}"
    if [[ -t 2 ]]; then
        cmake --build "$1" --parallel "$(nproc)" --target "${@:2}" >&2
    else
        quietly cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"
    fi
}

# build_optimised TARGET...
build_optimised() {
    configure "$build" -DCMAKE_BUILD_TYPE=Release
    compile "$build" "$@"
}
