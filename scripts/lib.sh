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
conda=$(command -v micromamba mamba conda | head -1) || true
[[ -z ${DSH_WITHOUT_CONDA:-} ]] || conda=
# RocksDB comes ready from conda-forge if a client for that is installed, and is compiled otherwise.
rocksdb_origin=${conda:+prebuilt}
export ROCKSDB_LIB_DIR=$build_cache/rocksdb-$rocksdb_version-${rocksdb_origin:-zstd}-$(uname -m)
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

# Installs these packages from conda-forge, once, and prints the folder that has them.
from_conda_forge() (
    folder=$build_cache/conda/$(tr -c '[:alnum:]._\n' - <<<"$*")
    mkdir -p "$build_cache/conda"
    exec 9>"$folder.lock"
    flock 9
    if [[ ! -e $folder/installed ]]; then
        if [[ -z $conda ]]; then
            say "micromamba is needed, to install $*: https://mamba.readthedocs.io"
            exit 1
        fi
        say "installing $*"
        rm -rf "$folder"
        "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 || exit
        touch "$folder/installed"
    fi
    echo "$folder"
)

# Prints the folder of a C and C++ compiler whose programs need no glibc newer than 2.28.
portable_compiler() {
    local platform folder
    platform=linux-$(uname -m | sed s/x86_64/64/)
    folder=$(from_conda_forge "gxx_impl_$platform=16" "sysroot_$platform=2.28") || return
    # As it comes, it has each program look for libraries in this folder.
    sed -i 's/%{!static:-rpath [^}]*}//' "$folder"/lib/gcc/*/*/specs
    echo "$folder"
}

# Runs a script of the web app's package.json, with the tools that its lockfile names.
web_app() (
    cd plugins/web/app
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund >&2
    npm run --silent "$@"
)

# Installs these packages from PyPI, once, and prints the folder of their environment.
from_pypi() {
    local folder
    folder=$build_cache/peers/$(tr '= ' '-+' <<<"$*")
    if [[ ! -e $folder/installed ]]; then
        install_packages python3 python3-venv
        python3 -m venv --clear "$folder" && "$folder/bin/pip" install --quiet "$@" >&2 || return
        touch "$folder/installed"
    fi
    echo "$folder"
}

# Prints the Python of an environment with what the package in python/ and its tests need.
package_python() {
    local folder
    folder=$(from_pypi pydantic==2.14.4 pytest==9.2.0 ray==2.61.0) && echo "$folder/bin/python"
}

# Runs that Python where there is only loopback, with a new home. Whatever it starts ends with it.
python_on_loopback() {
    local python home status=0
    python=$(package_python)
    install_packages iproute2
    scripts/install-bucket-servers >/dev/null
    home=$(mktemp -d)
    env -i PATH="$PATH:/usr/sbin" HOME="$home" LANG=C.UTF-8 DSH_BUILD_CACHE="$build_cache" DSH_BINARY="${DSH_BINARY:-}" \
        PYTHONPATH="$root/python:$root/scripts/benchmarks" PYTHONDONTWRITEBYTECODE=1 \
        RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_TMPDIR="$home" \
        unshare --map-root-user --net --pid --fork --mount-proc --kill-child \
        bash -c 'ip link set lo up && "$@"; exit' bash "$python" "$@" || status=$?
    rm -rf "$home"
    return "$status"
}
