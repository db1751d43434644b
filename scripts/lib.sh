# Shared by the scripts in this folder: moves to the checkout and points Cargo at the cached RocksDB.
set -euo pipefail

caller_dir=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
caller_path=$PATH
# First, so that a Rust from rustup wins over the distribution's.
PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH

say() { echo "dsh: $*" >&2; }

rocksdb_version=$(sed -n '/^name = "librocksdb-sys"/{n;s/.*"\(.*\)"/\1/p}' Cargo.lock)
build_cache=${DSH_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dsh-build}
export ROCKSDB_LIB_DIR=$build_cache/rocksdb-$rocksdb_version-zstd-$(uname -m)
export ROCKSDB_STATIC=1
# Where scripts/setup puts Node, if the machine has none that is new enough.
PATH=$build_cache/node/bin:$PATH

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
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        say "there is no sudo; as root, run \"apt-get update && apt-get install ${missing[*]}\", then try again"
        exit 1
    fi
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Runs a script of the web app's package.json, with the tools that its lockfile names.
web_app() (
    cd plugins/web/app
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund >&2
    npm run --silent "$@"
)
