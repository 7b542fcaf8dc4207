# shellcheck shell=bash
# The bundled plugins' components and the console's build are committed, so that installing needs no Wasm toolchain and no Node.

bundle_dir=host/embedded/plugins
bundled="alert append-only attribution balanced column-guard footprint rate-limit row-limit writable-watched"

# By content, because a checkout does not keep file times.
bundle_sources_hash() {
    local name
    {
        find wit guest-sdk/src guest-sdk/Cargo.toml plugins/Cargo.toml plugins/Cargo.lock -type f
        for name in $bundled; do
            find "plugins/$name/src" "plugins/$name/Cargo.toml" -type f
        done
    } | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin
}

check_bundle() {
    if [ "$(bundle_sources_hash)" != "$(cat "$bundle_dir/sources.hash")" ]; then
        echo "error: the components in $bundle_dir are older than their sources; run ./dev bundle" >&2
        return 1
    fi
}

bundle() {
    cargo build --locked --quiet --bin pgwitness
    local pgwitness=${CARGO_TARGET_DIR:-target}/debug/pgwitness name registry
    # Panic messages hold source paths, which should not be those of whoever ran this.
    local flags="--remap-path-prefix=$PWD=pgwitness"
    (cd plugins && cargo fetch --quiet --locked)
    for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
        flags+=$'\x1f'"--remap-path-prefix=$registry=crates"
    done
    for name in $bundled; do
        CARGO_ENCODED_RUSTFLAGS=$flags CARGO_TARGET_DIR=$PWD/plugins/target/bundle "$pgwitness" plugin build "plugins/$name"
        mv "plugins/$name/$name.wasm" "$bundle_dir/"
        "$pgwitness" plugin inspect --json "$bundle_dir/$name.wasm" >"$bundle_dir/$name.json"
    done
    bundle_sources_hash >"$bundle_dir/sources.hash"
    # Cargo notices changed files there, but not new ones.
    touch host/src/plugin/bundled.rs
}

build_console() {
    npm --prefix host/console run --silent build
    touch host/src/api/console.rs
}

# The build is the same, byte for byte, wherever it is made.
check_console() {
    npm --prefix host/console run --silent build -- --outDir "$PWD/target/lint/console"
    if ! diff --brief --recursive target/lint/console host/embedded/console; then
        echo "error: host/embedded/console is older than its sources; run ./dev console" >&2
        return 1
    fi
}
