# shellcheck shell=bash
# Lints the Go of the tests, and the Python and JavaScript examples, libraries, starters and probes. The last three are laid
# out as in a plugin's folder. That is done on copies, as whatever a tool left in host/embedded would end up in the binary.

# With the types of what the examples import.
python_linters=(mypy==2.5.0 ruff==0.17.8 django-stubs==5.2.9 sqlalchemy==2.0.59)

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
    ruff check --quiet --no-cache --exclude tests/languages tests examples
    ruff format --quiet --no-cache --check --exclude tests/languages tests examples
    (cd examples/python && mypy --cache-dir "$dir/examples" .)
    cd "$dir" || exit
    rm -rf bindings
    componentize-py --quiet --wit-path sdk/wit --world plugin bindings bindings
    ruff check --no-respect-gitignore plugin.py probe.py sdk
    ruff format --no-respect-gitignore --check plugin.py probe.py sdk
    MYPYPATH=bindings mypy plugin.py probe.py sdk/pgwitness
)

lint_javascript() (
    local dir=$PWD/target/lint/javascript
    lay_out javascript js "$dir"
    cp tests/languages/decimal.test.js "$dir"
    npm_install "$dir"
    npm --prefix "$dir" run --silent lint
    npm --prefix examples/node-postgres run --silent lint
)

lint_go() {
    gofmt -d tests/tlog | diff /dev/null -
    go vet ./tests/tlog
}
