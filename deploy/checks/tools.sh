# shellcheck shell=bash
# Installs what the checks need, and runs each where it can neither reach the network nor outlive its end.

if ((EUID != 0)); then
    echo "The checks make namespaces and mounts, so run this as root." >&2
    exit 1
fi

checks=$(dirname "$(realpath -- "${BASH_SOURCE[0]}")")
# Outside the checkout, and not in /tmp, which may be tmpfs.
scratch=$(mktemp --directory --tmpdir=/var/tmp skidway-check.XXXXXX)
trap 'rm -rf --one-file-system "$scratch"' EXIT
chmod 755 "$scratch"

from_debian() {
    local package missing=()
    for package; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    apt-get update --quiet --quiet
    DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
}

# PREFIX PACKAGE...
from_conda_forge() {
    [[ -d $1/bin ]] || micromamba create --quiet --yes --channel conda-forge --prefix "$@"
    PATH=$1/bin:$PATH
}

# CHECK ARGUMENT...
isolated() {
    echo "== [${SECONDS}s] $1"
    mkdir "$scratch/$1"
    env --chdir "$scratch/$1" unshare --net --mount --pid --fork --kill-child --mount-proc "$checks/$1" "${@:2}"
}
