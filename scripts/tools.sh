# shellcheck shell=bash
# Finds the tools that ./dev needs, and installs the missing ones from conda-forge into $tools.

# Postgres refuses to run as root, so root's tools must be where another user can read them.
if [ "$(id -u)" -eq 0 ]; then
    tools=${PGWITNESS_DEV_TOOLS:-/opt/pgwitness-dev}
else
    tools=${PGWITNESS_DEV_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/pgwitness-dev}
fi
wasm_target=wasm32-unknown-unknown

have() {
    command -v "$1" >/dev/null 2>&1
}

have cargo || {
    echo "error: Rust is not installed, or not on the path; install it with rustup" >&2
    exit 2
}

# The first that is installed, or else the one that cargo can build.
conda_client() {
    local client
    for client in micromamba mamba conda rattler; do
        have "$client" && break
    done
    echo "$client"
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local prefix=$tools/$1 installer
    shift
    [ -e "$prefix/.complete" ] && return
    echo "Installing $* from conda-forge into $prefix" >&2
    umask 022
    mkdir -p "$tools"
    rm -rf "$prefix"
    installer=$(conda_client)
    if [ "$installer" = rattler ]; then
        cargo_install rattler rattler-bin
        rattler create --prefix "$prefix" --channel conda-forge "$@" >&2
    else
        "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    fi
    touch "$prefix/.complete"
}

# apt_in FOLDER ARGUMENT...
# Runs apt-get on lists and a cache of its own, so that it needs no privilege.
apt_in() {
    apt-get -qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1/cache" -o Debug::NoLocking=1 "${@:2}"
}

# start_unpacking PACKAGE
start_unpacking() {
    local prefix=$tools/$1
    have apt-get || {
        echo "error: the tests need Debian's package $1, and there is no apt-get to fetch it" >&2
        exit 2
    }
    echo "Unpacking Debian's $1 into $prefix" >&2
    umask 022
    rm -rf "$prefix"
    mkdir -p "$prefix"/{lists/partial,cache/archives/partial,wrapper}
    apt_in "$prefix" update
}

# unpack PACKAGE...
# Unpacks the packages and what they lack, rather than install them, which would start their services.
unpack() {
    local prefix=$tools/$1
    start_unpacking "$1"
    apt_in "$prefix" install --yes --download-only --no-install-recommends "$@"
    find "$prefix/cache" -name '*.deb' -exec dpkg --extract {} "$prefix" \;
}

# wrap PACKAGE PROGRAM [VARIABLE=VALUE]
# Lets an unpacked program find its libraries.
wrap() {
    local prefix=$tools/$1 wrapper=$tools/$1/wrapper/${2##*/} libraries
    libraries=$(find "$prefix" -name '*.so*' -printf '%h\n' | sort -u | paste -sd:)
    printf '#!/bin/sh\n%s LD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "${3:-}" "$libraries" "$2" >"$wrapper"
    chmod +x "$wrapper"
}

# need_debian PROGRAM PACKAGE
need_debian() {
    PATH=$PATH:/usr/sbin:$tools/$2/wrapper
    have "$1" && return
    unpack "$2"
    wrap "$2" "$(find "$tools/$2" -type f -name "$1" -path '*bin/*')"
}

# Sets PGWITNESS_CHROMIUM, unless it is set.
need_chromium() {
    [ -n "${PGWITNESS_CHROMIUM:-}" ] && return
    local prefix=$tools/chromium
    PATH=$PATH:$prefix/wrapper
    if ! have chromium; then
        unpack chromium fonts-dejavu-core fonts-liberation
        printf '<fontconfig><dir>%s/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>\n' \
            "$prefix" >"$prefix/fonts.conf"
        wrap chromium "$prefix/usr/lib/chromium/chromium" "FONTCONFIG_FILE='$prefix/fonts.conf'"
    fi
    PGWITNESS_CHROMIUM=$(command -v chromium)
    export PGWITNESS_CHROMIUM
}

# Sets PGWITNESS_PARTMAN, unless it is set, to the script that installs pg_partman 4.
need_partman() {
    [ -n "${PGWITNESS_PARTMAN:-}" ] && return
    local package=postgresql-15-partman
    local prefix=$tools/$package
    export PGWITNESS_PARTMAN=$prefix/install.sql
    [ -e "$PGWITNESS_PARTMAN" ] && return
    start_unpacking "$package"
    (cd "$prefix" && apt_in "$prefix" download "$package" && dpkg --extract ./*.deb .)
    find "$prefix/usr" -name 'pg_partman--*.sql' ! -name '*--*--*' -exec cp {} "$PGWITNESS_PARTMAN" \;
}

# Sets PGWITNESS_TLOG_CHECK to a program that checks heads and proofs with Go's own code for them.
need_tlog_check() {
    local package=golang-golang-x-mod-dev
    local prefix=$tools/$package
    need_program go go-nocgo 'go version'
    if [ ! -e "$prefix/.complete" ]; then
        start_unpacking "$package"
        (cd "$prefix" && apt_in "$prefix" download "$package" golang-golang-x-crypto-dev)
        find "$prefix" -maxdepth 1 -name '*.deb' -exec dpkg --extract {} "$prefix" \;
        touch "$prefix/.complete"
    fi
    export GO111MODULE=off CGO_ENABLED=0 GOPATH=$prefix/usr/share/gocode GOCACHE=$PWD/target/go/cache
    export PGWITNESS_TLOG_CHECK=$PWD/target/go/tlog-check
    go build -o "$PGWITNESS_TLOG_CHECK" ./tests/tlog
}

# Sets PGWITNESS_DJANGO_PYTHON to a Python that has Django, SQLAlchemy and psycopg.
need_django() {
    conda_install python-applications python=3.12 django=5.2 sqlalchemy=2.0 psycopg
    export PGWITNESS_DJANGO_PYTHON=$tools/python-applications/bin/python
}

# npm_install FOLDER
npm_install() (
    cd "$1" || exit
    if grep -q '"resolved"' package-lock.json; then
        echo "error: package-lock.json names a registry; write it with npm's --omit-lockfile-registry-resolved" >&2
        exit 1
    fi
    cmp -s package-lock.json node_modules/installed && return
    echo "Installing npm packages into $1" >&2
    npm ci --include=dev --no-audit --no-fund --loglevel=error
    cp package-lock.json node_modules/installed
)

# cargo_install PROGRAM CRATE
cargo_install() {
    PATH=$PATH:$tools/cargo/bin
    have "$1" && return
    echo "Building $2 into $tools/cargo" >&2
    cargo install --quiet --locked --debug --root "$tools/cargo" "$2"
}

# Sets PGWITNESS_POSTGRES_<VERSION> to the folder of that server's programs.
need_postgres() {
    local bin=/usr/lib/postgresql/$1/bin
    if [ ! -x "$bin/initdb" ] || [ ! -x "$bin/pgbench" ]; then
        conda_install "postgres-$1" "postgresql=$1"
        bin=$tools/postgres-$1/bin
    fi
    export "PGWITNESS_POSTGRES_$1=$bin"
}

need_any_postgres() {
    [ -n "${PGWITNESS_POSTGRES_BIN:-}" ] && return
    local server
    for server in "$(command -v postgres || true)" /usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres; do
        if [ -x "$server" ] && [ "$("$server" --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')" -ge 15 ]; then
            return
        fi
    done
    conda_install postgres-18 postgresql=18
    export PGWITNESS_POSTGRES_BIN=$tools/postgres-18/bin
}

need_wasm_target() {
    [ -n "${PGWITNESS_GUEST_TOOLCHAIN:-}" ] && return
    [ -d "$(rustc --print target-libdir --target "$wasm_target")" ] && return
    # Where a conda client is at hand it comes first, as it leaves the user's own Rust untouched.
    if [ ! -e "$tools/rust-wasm/.complete" ] && [ "$(conda_client)" = rattler ] && have rustup; then
        echo "Installing the Rust target $wasm_target with rustup" >&2
        RUSTUP_MAX_RETRIES=0 rustup target add "$wasm_target" 2>/dev/null && return
        echo "rustup cannot fetch it" >&2
    fi
    # A second Rust, for guests only: conda-forge has no build of the target for 1.95.
    conda_install rust-wasm rust=1.96.0 "rust-std-$wasm_target=1.96.0"
    export PGWITNESS_GUEST_TOOLCHAIN=$tools/rust-wasm
}

guest_cargo() {
    PATH=${PGWITNESS_GUEST_TOOLCHAIN:+$PGWITNESS_GUEST_TOOLCHAIN/bin:}$PATH cargo "$@"
}

need_component() {
    cargo "${1#rust}" --version >/dev/null 2>&1 && return
    echo "Installing $1 with rustup" >&2
    rustup component add "$1"
}

# need_program PROGRAM PACKAGE CHECK
need_program() {
    sh -c "$3" >/dev/null 2>&1 && return
    conda_install "$1" "$2"
    PATH=$tools/$1/bin:$PATH
}

need_cargo_fuzz() {
    cargo_install cargo-fuzz cargo-fuzz
}
