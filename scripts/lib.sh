# Shared by the scripts in this folder: moves to the checkout and points Cargo at the cached RocksDB.
set -euo pipefail

caller_dir=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

say() { echo "dsh: $*" >&2; }

rocksdb_version=$(sed -n '/^name = "librocksdb-sys"/{n;s/.*"\(.*\)"/\1/p}' Cargo.lock)
build_cache=${DSH_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dsh-build}
export ROCKSDB_LIB_DIR=$build_cache/rocksdb-$rocksdb_version-zstd-$(uname -m)
export ROCKSDB_STATIC=1

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian or Ubuntu; make sure that you have the equivalents of: $*"
        return
    fi
    local missing=() as_root=() package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}
