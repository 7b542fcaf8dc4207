# shellcheck shell=bash
# Lints the Python and JavaScript libraries, starters and probes, laid out as in a plugin's folder.
# That is done on copies, as whatever a tool left in host/embedded would end up in the binary.

python_linters=(mypy==2.5.0 ruff==0.17.8)

# lay_out LANGUAGE EXTENSION FOLDER
lay_out() {
    rm -rf "$3/sdk"
    mkdir -p "$3"
    cp -RL "host/embedded/$1/starter/." "host/embedded/$1/sdk" "tests/languages/probe.$2" "$3"
    cp -R wit/1.1.0 "$3/sdk/wit"
}

lint_python() (
    local dir=$PWD/target/lint/python
    lay_out python py "$dir"
    PATH=$dir/.venv/bin:$PATH
    printf '%s\n' "${python_linters[@]}" >>"$dir/requirements.txt"
    if ! cmp -s "$dir/requirements.txt" "$dir/.venv/installed"; then
        echo "Installing Python's linters into $dir" >&2
        rm -rf "$dir/.venv"
        python3 -m venv "$dir/.venv"
        "$dir/.venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$dir/requirements.txt"
        cp "$dir/requirements.txt" "$dir/.venv/installed"
    fi
    ruff check --quiet --no-cache --exclude tests/languages tests
    ruff format --quiet --no-cache --check --exclude tests/languages tests
    cd "$dir" || exit
    rm -rf bindings
    componentize-py --quiet --wit-path sdk/wit --world plugin bindings bindings
    ruff check --no-respect-gitignore plugin.py probe.py sdk
    ruff format --no-respect-gitignore --check plugin.py probe.py sdk
    MYPYPATH=bindings mypy plugin.py probe.py sdk/pgwitness
)

lint_javascript() (
    local dir=$PWD/target/lint/javascript
    if grep -q '"resolved"' host/embedded/javascript/starter/package-lock.json; then
        echo "error: package-lock.json names a registry; write it with npm's --omit-lockfile-registry-resolved" >&2
        exit 1
    fi
    lay_out javascript js "$dir"
    cp tests/languages/decimal.test.js "$dir"
    cd "$dir" || exit
    if ! cmp -s package-lock.json node_modules/installed; then
        echo "Installing JavaScript's linters into $dir" >&2
        npm ci --include=dev --no-audit --no-fund --loglevel=error
        cp package-lock.json node_modules/installed
    fi
    npm run --silent lint
)
