# shellcheck shell=sh
# Sourced by build and lint: installs the pinned tools into .venv when they are not there yet.
if ! cmp -s requirements.txt .venv/requirements.txt; then
    echo "Installing requirements.txt into $PWD/.venv" >&2
    python3 -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements.txt
    cp requirements.txt .venv/requirements.txt
fi
