# shellcheck shell=bash
# Lints the Dockerfile and the Kubernetes example, with no container engine and no cluster.

kubernetes_linter=kubernetes-validate==1.37.0

# says_nothing COMMAND...
# Both linters exit 0 on a warning, and a misspelt `kind` is only a warning.
says_nothing() {
    local output
    output=$("$@" 2>&1) && [ -z "$output" ] && return
    printf 'error: %s\n%s\n' "$*" "$output" >&2
    return 1
}

lint_dockerfile() {
    local dockerfile=examples/deploy/Dockerfile version link target
    npm_install examples/deploy/lint
    says_nothing examples/deploy/lint/node_modules/.bin/dockerfile-utils lint "$dockerfile"

    # Nothing here builds the image, so these catch a source tree that has moved on without it.
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' host/Cargo.toml)
    grep -qF "FROM rust:$version-" "$dockerfile" || {
        echo "error: $dockerfile does not build with Rust $version, which host/Cargo.toml names" >&2
        return 1
    }
    while read -r link; do
        target=$(realpath --relative-to=. "$link")
        grep -qxF "!$target" "$dockerfile.dockerignore" || {
            echo "error: $link links to $target; add !$target to $dockerfile.dockerignore" >&2
            return 1
        }
    done < <(find host/embedded -type l)
}

lint_kubernetes() {
    local venv=$PWD/target/lint/kubernetes
    if ! grep -qsxF "$kubernetes_linter" "$venv/installed"; then
        echo "Installing $kubernetes_linter into $venv" >&2
        rm -rf "$venv"
        python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check "$kubernetes_linter"
        echo "$kubernetes_linter" >"$venv/installed"
    fi
    says_nothing "$venv/bin/kubernetes-validate" --strict --quiet -k 1.31 -k 1.37 examples/deploy/kubernetes.yaml
}

lint_deploy() {
    lint_dockerfile
    lint_kubernetes
}
